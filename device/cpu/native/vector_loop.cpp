#include "device/cpu/native/vector_loop.h"

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <optional>

#include "device/cpu/float_math.h"

namespace mindcore::cpu {

using enum VectorOp;

Symbol::Symbol(float constant) : bits(std::bit_cast<uint32_t>(constant)) {}

Symbol::Symbol(VectorLoop& loop, const VectorInstruction& instruction) : loop(&loop) {
  const auto same = instruction.op == kConstant ? std::ranges::find(loop, instruction) : loop.end();
  index = static_cast<int32_t>(same - loop.begin());
  if (same == loop.end()) loop.push_back(instruction);
}

namespace {

// At least one of the arguments has a loop.
Symbol append(VectorInstruction instruction, std::initializer_list<Symbol> args) {
  VectorLoop& loop = *std::ranges::find_if(args, &Symbol::loop)->loop;
  std::ranges::transform(args, instruction.args.begin(), [&](const Symbol& arg) {
    return arg.loop != nullptr ? arg.index : constant_symbol(loop, arg.bits, MC_FLOAT32).index;
  });
  return {loop, instruction};
}

Symbol append(VectorOp op, std::initializer_list<Symbol> args, uint32_t immediate = 0) {
  return append({.op = op, .immediate = immediate}, args);
}

}  // namespace

// What the recipes of float_math.h are made of. They find these through their arguments.
static Symbol operator+(Symbol a, Symbol b) { return append(kAdd, {a, b}); }
static Symbol operator-(Symbol a, Symbol b) { return append(kSubtract, {a, b}); }
static Symbol operator*(Symbol a, Symbol b) { return append(kMultiply, {a, b}); }
static Symbol operator/(Symbol a, Symbol b) { return append(kDivide, {a, b}); }
static Symbol operator-(Symbol a) { return append(kXor, {a, -0.0F}); }

static Symbol multiply_add(Symbol a, Symbol b, Symbol c) { return append(kMultiplyAdd, {a, b, c}); }

static Symbol clamped(Symbol a, float least, float greatest) {
  return append(kSmaller, {greatest, append(kLarger, {least, a})});
}

static std::array<Symbol, 2> factors_of_power(Symbol biased) {
  const Symbol half = append(kShiftRight, {biased}, 1);
  const Symbol rest = append(kSubtractBits, {biased, half});
  return {append(kShiftLeft, {half}, 23), append(kShiftLeft, {rest}, 23)};
}

namespace {

enum Predicate : uint8_t { kEqual = 0, kLess = 1, kLessEqual = 2, kNotEqual = 4 };
enum Rounding : uint8_t { kToEven = 8, kDown = 9, kUp = 10, kTowardZero = 11 };

bool is_zero(Symbol a) { return (*a.loop)[a.index] == VectorInstruction{.op = kConstant}; }

Symbol select(Symbol mask, Symbol a, Symbol b) {
  if (is_zero(a)) return append(kAndNot, {mask, b});
  return is_zero(b) ? append(kAnd, {mask, a}) : append(kSelect, {mask, a, b});
}

Symbol sign(Symbol a) {
  const Symbol unless_positive = append(kSelect, {append(kCompare, {a, 0}, kLess), -1, a});
  return append(kSelect, {append(kCompare, {0, a}, kLess), 1, unless_positive});
}

// These mirror the formulas of MC_ELEMENTWISE_OPS.
std::optional<Symbol> float_formula(McOpcode opcode, Symbol a, Symbol b) {
  // clang-format off
  switch (opcode) {
    case MC_NEG:           return -a;
    case MC_ABS:           return append(kAndNot, {-0.0F, a});
    case MC_SIGN:          return sign(a);
    case MC_RELU:          return append(kLarger, {0, a});
    case MC_EXP:           return float_math::exp(a);
    case MC_SQRT:          return append(kSqrt, {a});
    case MC_RSQRT:         return 1 / append(kSqrt, {a});
    case MC_TANH:          return float_math::tanh(a);
    case MC_SIGMOID:       return 1 / (1 + float_math::exp(-a));
    case MC_ERF:           return float_math::erf(a);
    case MC_FLOOR:         return append(kRound, {a}, kDown);
    case MC_CEIL:          return append(kRound, {a}, kUp);
    case MC_ROUND:         return append(kRound, {a}, kToEven);
    case MC_TRUNC:         return append(kRound, {a}, kTowardZero);
    case MC_ADD:           return a + b;
    case MC_SUB:           return a - b;
    case MC_MUL:           return a * b;
    case MC_DIV:           return a / b;
    case MC_MAXIMUM:       return append(kMaximum, {a, b});
    case MC_MINIMUM:       return append(kMinimum, {a, b});
    case MC_EQUAL:         return append(kCompare, {a, b}, kEqual);
    case MC_NOT_EQUAL:     return append(kCompare, {a, b}, kNotEqual);
    case MC_LESS:          return append(kCompare, {a, b}, kLess);
    case MC_LESS_EQUAL:    return append(kCompare, {a, b}, kLessEqual);
    case MC_GREATER:       return append(kCompare, {b, a}, kLess);
    case MC_GREATER_EQUAL: return append(kCompare, {b, a}, kLessEqual);
    default:               return std::nullopt;
  }
  // clang-format on
}

std::optional<Symbol> formula(McOpcode opcode, McDType operand, McDType result,
                              const std::vector<Symbol>& args) {
  const Symbol a = args.front();
  const Symbol b = args.back();
  if (opcode == MC_WHERE) return select(a, args[1], b);
  if (opcode == MC_CAST && operand == result) return a;
  if (opcode == MC_CAST)
    return result == MC_BOOL ? append(kCompare, {a, 0}, kNotEqual) : append(kAnd, {a, 1});
  if (operand == MC_FLOAT32) return float_formula(opcode, a, b);
  if (opcode == MC_BITWISE_AND) return append(kAnd, {a, b});
  if (opcode == MC_BITWISE_OR) return append(kOr, {a, b});
  if (opcode == MC_BITWISE_XOR) return append(kXor, {a, b});
  return std::nullopt;
}

}  // namespace

Symbol constant_symbol(VectorLoop& loop, uint64_t bits, McDType dtype) {
  const auto lane = static_cast<uint32_t>(dtype == MC_BOOL ? -(bits & 1) : bits);
  return {loop, {.op = kConstant, .immediate = lane}};
}

Symbol read_stream(VectorLoop& loop, VectorOp op, int32_t stream, McDType dtype) {
  const Symbol stored(loop, {.op = op, .stream = stream, .bytes = dtype == MC_BOOL});
  return dtype == MC_BOOL ? append(kSubtractBits, {0, stored}) : stored;
}

void write_stream(Symbol value, int32_t stream, McDType dtype) {
  append({.op = kStore, .stream = stream, .bytes = dtype == MC_BOOL},
         {dtype == MC_BOOL ? append(kShiftRight, {value}, 31) : value});
}

void fold_row(McOpcode fold, Symbol value, Symbol neutral, int32_t stream) {
  const VectorOp op = fold == MC_ADD       ? kAdd
                      : fold == MC_MUL     ? kMultiply
                      : fold == MC_MAXIMUM ? kMaximum
                                           : kMinimum;
  append({.op = kFoldRow, .immediate = static_cast<uint32_t>(op), .stream = stream},
         {value, neutral});
}

bool has_vector_formula(McOpcode opcode, McDType operand, McDType result) {
  const auto fits_lanes = [](McDType dtype) { return dtype == MC_FLOAT32 || dtype == MC_BOOL; };
  VectorLoop trial;
  const Symbol any = constant_symbol(trial, 0, MC_FLOAT32);
  return fits_lanes(operand) && fits_lanes(result) &&
         formula(opcode, operand, result, {any, any, any}).has_value();
}

Symbol vector_formula(McOpcode opcode, McDType operand, McDType result,
                      const std::vector<Symbol>& args) {
  return formula(opcode, operand, result, args).value();
}

}  // namespace mindcore::cpu
