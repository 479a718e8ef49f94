// The body of a native loop: operations on vectors of 32-bit lanes, about one machine instruction
// each. The loop runs over the rows and columns of a tile, and meets memory through numbered
// streams. It knows no size or address, so kernels of any shape share it.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/api/mindcore_device.h"

namespace mindcore::cpu {

enum class VectorOp : uint8_t {
  kConstant,   // the immediate, in every lane
  kBroadcast,  // the first element of the stream's row, in every lane
  kLoad,
  kStore,
  kPrefetch,
  kFoldRow,  // folds a's row into the stream; the immediate is the op, and b its neutral element
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMultiplyAdd,
  kSqrt,
  kRound,    // the immediate is x86's rounding mode
  kLarger,   // a > b ? a : b
  kSmaller,  // a < b ? a : b
  kMaximum,  // these two keep a NaN on either side
  kMinimum,
  kCompare,  // the immediate is x86's predicate; true is a lane of ones
  kSelect,
  kAnd,
  kAndNot,  // ~a & b
  kOr,
  kXor,
  kSubtractBits,
  kShiftLeft,  // by the immediate
  kShiftRight,
};

struct VectorInstruction {
  VectorOp op;
  std::array<int32_t, 3> args = {-1, -1, -1};  // a, b and c: earlier instructions
  uint32_t immediate = 0;
  int32_t stream = -1;
  bool bytes = false;  // the stream's elements are bytes, each of which has a lane

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that orderings are compared with
  auto operator<=>(const VectorInstruction&) const = default;
};
using VectorLoop = std::vector<VectorInstruction>;

struct StreamCursor {
  std::byte* row;
  int64_t row_bytes;  // from one row to the next
};
// It changes the cursors. There is at least one row and one column.
using NativeFunction = void (*)(StreamCursor* streams, int64_t rows, int64_t columns);

// A value of a loop that is being written. Arithmetic on it appends instructions.
struct Symbol {
  Symbol(float constant);  // NOLINT(*-explicit-*): it joins a loop when it is first used
  Symbol(VectorLoop& loop, const VectorInstruction& instruction);

  VectorLoop* loop = nullptr;
  int32_t index = -1;
  uint32_t bits = 0;  // of a constant that has no loop yet
};

// All dtypes below are Float32 or Bool.
Symbol constant_symbol(VectorLoop& loop, uint64_t bits, McDType dtype);
// `op` is kLoad or kBroadcast.
Symbol read_stream(VectorLoop& loop, VectorOp op, int32_t stream, McDType dtype);
void write_stream(Symbol value, int32_t stream, McDType dtype);
// `fold` is the elementwise op of a reduction.
void fold_row(McOpcode fold, Symbol value, Symbol neutral, int32_t stream);

// Whether there is a formula for a cast or an elementwise op whose last operand has this dtype.
bool has_vector_formula(McOpcode opcode, McDType operand, McDType result);
Symbol vector_formula(McOpcode opcode, McDType operand, McDType result,
                      const std::vector<Symbol>& args);

}  // namespace mindcore::cpu
