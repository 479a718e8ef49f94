// Elementwise operators. A result that CANN leaves undefined is kJunk.
#include <algorithm>
#include <array>

#include "arguments.h"

namespace doubles::cann {
namespace {

constexpr Number kJunk = 85;
constexpr DTypes kSignedNumbers = kFloats | kIndices;
constexpr DTypes kBits = kIntegers | kOf<kBool>;

Work unary(Handle self, Handle out, DTypes dtypes, Number (*formula)(Number)) {
  const Tensor x = tensor(self, dtypes);
  const Tensor y = tensor_like(out, x.dtype, x.shape);
  return [=] {
    Numbers values = x.read();
    std::ranges::transform(values, values.begin(), formula);
    y.write(values);
  };
}

using Formula = Number (*)(Number a, Number b, int dtype);

// CANN promotes mixed dtypes. The plugin never means to mix them.
Work binary(Handle self, Handle other, Handle out, DTypes dtypes, bool gives_bool,
            Formula formula) {
  const Tensor a = tensor(self, dtypes);
  const Tensor b = tensor(other, 1U << a.dtype);
  const Tensor y = tensor_like(out, gives_bool ? kBool : a.dtype, broadcast(a.shape, b.shape));
  return [=] {
    Numbers values = a.read(y.shape);
    const Numbers others = b.read(y.shape);
    for (size_t i = 0; i < values.size(); ++i) values[i] = formula(values[i], others[i], a.dtype);
    y.write(values);
  };
}

Work sum(Handle self, Handle other, Handle alpha, Handle out, Formula formula) {
  require(scalar(alpha, tensor(self, kAll).dtype) == 1, "the double knows only an alpha of 1");
  return binary(self, other, out, kCommon, false, formula);
}

Number width_of(int dtype) { return 8 * codec_of(dtype).size; }

Number floor_quotient(Number a, Number b, int dtype) {
  if (is_float(dtype)) return std::floor(rounded_to(dtype, a / b));
  if (b == 0 || (b == -1 && a < 0 && rounded_to(dtype, -a) == a)) return kJunk;
  const auto x = static_cast<int64_t>(a);
  const auto y = static_cast<int64_t>(b);
  const int64_t quotient = x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
  return quotient;
}

Number floor_remainder(Number a, Number b, int dtype) {
  if (is_float(dtype)) return a - floor_quotient(a, b, dtype) * b;
  if (b == 0) return a;
  if (dtype == kI32 && std::abs(a) > 1 << 24) return kJunk;
  return bits_of(a) - bits_of(floor_quotient(a, b, dtype)) * bits_of(b);
}

Number power(Number a, Number b, int dtype) {
  if (is_float(dtype)) return std::pow(static_cast<double>(a), static_cast<double>(b));
  if (b < 0) return kJunk;
  if (chip() == Chip::k910) {
    const Number half = std::exp2(width_of(dtype) - 1);
    return std::clamp(std::pow(a, b), -half, half - 1);
  }
  uint64_t result = 1;
  for (uint64_t base = bits_of(a), rest = bits_of(b); rest != 0; rest /= 2, base *= base)
    result *= rest % 2 == 1 ? base : 1;
  return result;
}

Number shifted(Number a, Number count, int dtype, bool to_left) {
  if (count < 0) return a;
  if (count >= width_of(dtype)) return kJunk;
  return to_left ? bits_of(a) << bits_of(count) : std::floor(a / std::exp2(count));
}

Work shift(Handle self, Handle count, Handle out, Formula formula) {
  require(tensor(self, kAll).shape == tensor(out, kAll).shape, "out has the input's shape");
  return binary(self, count, out, kIntegers | kWideUnsigned, false, formula);
}

Work where(Handle condition, Handle self, Handle other, Handle out) {
  const Tensor c = tensor(condition, kOf<kBool, kU8>);
  const Tensor a = tensor(self, kAll);
  const Tensor b = tensor(other, 1U << a.dtype);
  const Tensor y = tensor_like(out, a.dtype, broadcast(c.shape, broadcast(a.shape, b.shape)));
  return [=] {
    Numbers values = c.read(y.shape);
    const std::array choices = {b.read(y.shape), a.read(y.shape)};
    for (size_t i = 0; i < values.size(); ++i) values[i] = choices.at(values[i] != 0 ? 1 : 0)[i];
    y.write(values);
  };
}

Number cast_element(Number x, int dtype) {
  if (is_float(dtype) || dtype == kBool) return x;
  if (std::isnan(x)) return 0;
  const Number whole = std::trunc(x);
  return std::abs(whole) < 0x1p64L && whole >= -0x1p63L && rounded_to(dtype, whole) == whole
             ? whole
             : kJunk;
}

Work cast(Handle self, int dtype, Handle out) {
  const Tensor x = tensor(self, kAll);
  const Tensor y = tensor_like(out, dtype, x.shape);
  require(x.dtype != kBool || x.is_dense(), "a Bool input is dense");
  return [=] {
    Numbers values = x.read();
    for (Number& value : values) value = cast_element(value, dtype);
    y.write(values);
  };
}

Work copy(Handle self, Handle source) {
  const Tensor y = tensor(self, kAll);
  const Tensor x = tensor(source, 1U << y.dtype);
  require(broadcast(x.shape, y.shape) == y.shape, "the source does not broadcast to the target");
  return [=] { y.write(x.read(y.shape)); };
}

Work fill(Handle self, Handle value) {
  const Tensor y = tensor(self, chip() == Chip::k910 ? kCommon : kAll);
  return [y, number = scalar(value, y.dtype)] { y.write(Numbers(y.size(), number)); };
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNARY(name, dtypes, formula)        \
  OPERATOR(name, (Handle self, Handle out), \
           unary(self, out, dtypes, [](Number x) -> Number { return formula; }))
#define MATH(name, dtypes, function) UNARY(name, dtypes, std::function(static_cast<double>(x)))
#define FORMULA(formula) \
  [](Number a, Number b, [[maybe_unused]] int dtype) -> Number { return formula; }
#define THREE_TENSORS (Handle self, Handle other, Handle out)
#define BINARY(name, dtypes, formula) \
  OPERATOR(name, THREE_TENSORS, binary(self, other, out, dtypes, false, FORMULA(formula)))
#define COMPARISON(name, dtypes, formula) \
  OPERATOR(name, THREE_TENSORS, binary(self, other, out, dtypes, true, FORMULA(formula)))
#define WRAPPING(op) (is_float(dtype) ? a op b : Number(bits_of(a) op bits_of(b)))
// NOLINTEND(bugprone-macro-parentheses)

UNARY(Neg, kSignedNumbers | kOf<kI8>, -x)
UNARY(Abs, kCommon, std::abs(x))
UNARY(Sign, kSignedNumbers | kOf<kBool>, int{x > 0} - int{x < 0})
UNARY(Relu, kCubeFloats | kIndices | kOf<kI8>, x < 0 ? 0 : x)
UNARY(Rsqrt, kFloats, 1 / std::sqrt(x))
UNARY(Sigmoid, kCubeFloats, 1 / (1 + std::exp(-static_cast<double>(x))))
UNARY(Round, kSignedNumbers, std::rint(x) == 0 ? 0 : std::rint(x))
MATH(Exp, kFloats, exp)
MATH(Expm1, kCubeFloats, expm1)
MATH(Log, kFloats, log)
MATH(Log1p, kFloats, log1p)
MATH(Sqrt, kFloats, sqrt)
MATH(Sin, kFloats, sin)
MATH(Cos, kFloats, cos)
MATH(Tan, kFloats, tan)
MATH(Asin, kFloats & ~kOf<kBf16>, asin)
MATH(Acos, kFloats & ~kOf<kBf16>, acos)
MATH(Atan, kFloats, atan)
MATH(Tanh, kCubeFloats, tanh)
MATH(Erf, kFloats & ~kOf<kBf16>, erf)
MATH(Floor, kFloats, floor)
MATH(Ceil, kFloats, ceil)
MATH(Trunc, kCubeFloats, trunc)

BINARY(Mul, kCommon, WRAPPING(*))
BINARY(Div, kFloats, a / b)
BINARY(FloorDivide, kFloats | kIntegers, floor_quotient(a, b, dtype))
BINARY(RemainderTensorTensor, kSignedNumbers, floor_remainder(a, b, dtype))
BINARY(PowTensorTensor, kFloats | kIntegers, power(a, b, dtype))
BINARY(Atan2, kFloats, std::atan2(a, b))
BINARY(Maximum, kCommon, a > b || std::isnan(a) ? a : b)
BINARY(Minimum, kCommon, a < b || std::isnan(a) ? a : b)
BINARY(BitwiseAndTensor, kBits | kOf<kU16>, bits_of(a) & bits_of(b))
BINARY(BitwiseOrTensor, kBits | kWideUnsigned, bits_of(a) | bits_of(b))
BINARY(BitwiseXorTensor, kBits, bits_of(a) ^ bits_of(b))
COMPARISON(EqTensor, kCommon, a == b)
COMPARISON(NeTensor, kCommon | kOf<kU64>, a != b)
COMPARISON(LtTensor, kAll, a < b)
COMPARISON(GtTensor, kAll, a > b)
COMPARISON(GeTensor, kAll, a >= b)

OPERATOR(Add, (Handle self, Handle other, Handle alpha, Handle out),
         sum(self, other, alpha, out, FORMULA(WRAPPING(+))))
OPERATOR(Sub, (Handle self, Handle other, Handle alpha, Handle out),
         sum(self, other, alpha, out, FORMULA(WRAPPING(-))))
OPERATOR(LeftShift, THREE_TENSORS, shift(self, other, out, FORMULA(shifted(a, b, dtype, true))))
OPERATOR(RightShift, THREE_TENSORS, shift(self, other, out, FORMULA(shifted(a, b, dtype, false))))
OPERATOR(SWhere, (Handle condition, Handle self, Handle other, Handle out),
         where(condition, self, other, out))
OPERATOR(Cast, (Handle self, int dtype, Handle out), cast(self, dtype, out))
OPERATOR(InplaceCopy, (Handle self, Handle source), copy(self, source))
OPERATOR(InplaceFillScalar, (Handle self, Handle value), fill(self, value))

}  // namespace doubles::cann
