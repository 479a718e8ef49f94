// The elementwise ops. Where an operator's edge values are not ours, others make up for it.
#include "device/ascend/kernels.h"

namespace mindcore::ascend {
namespace {

using namespace aclnn;  // NOLINT(google-build-using-namespace): most lines name an operator

const Unary* plain_unary(McOpcode opcode) {
  static constexpr std::pair<McOpcode, const Unary*> kRows[] = {
      {MC_NEG, &kNeg},     {MC_ABS, &kAbs},         {MC_RELU, &kRelu},   {MC_EXP, &kExp},
      {MC_EXPM1, &kExpm1}, {MC_LOG, &kLog},         {MC_LOG1P, &kLog1p}, {MC_SQRT, &kSqrt},
      {MC_RSQRT, &kRsqrt}, {MC_SIN, &kSin},         {MC_COS, &kCos},     {MC_TAN, &kTan},
      {MC_ASIN, &kAsin},   {MC_ACOS, &kAcos},       {MC_ATAN, &kAtan},   {MC_TANH, &kTanh},
      {MC_ERF, &kErf},     {MC_SIGMOID, &kSigmoid}, {MC_FLOOR, &kFloor}, {MC_CEIL, &kCeil},
      {MC_TRUNC, &kTrunc}};
  for (const auto& [known, op] : kRows) {
    if (known == opcode) return op;
  }
  return nullptr;
}

Array unary(McOpcode opcode, const Array& x, const Array* into) {
  if (const Unary* op = plain_unary(opcode)) return apply(*op, x, into);
  if (opcode == MC_SIGN) {  // It keeps a NaN and the sign of a zero.
    if (!is_float(x.dtype)) return apply(kSign, x, into);
    return where(compare(kGreater, apply(kAbs, x), 0), apply(kSign, x), x, into);
  }
  if (opcode != MC_ROUND) fail(MC_UNSUPPORTED, "Ascend has no kernel for the opcode ", opcode);
  const Array rounded = apply(kRound, x);  // aclnnRound gives +0 for small negative numbers.
  const Array zero = constant(x, 0);
  return where(compare(kEqual, rounded, zero), x * zero, rounded, into);
}

Array floor_division(bool gives_remainder, const Array& given_a, const Array& given_b,
                     const Array* into) {
  const Binary& op = gives_remainder ? kRemainder : kFloorDivide;
  if (is_float(given_a.dtype)) return apply(op, widened(given_a), widened(given_b), into);
  if (given_a.dtype == MC_UINT64) fail(MC_UNSUPPORTED, "CANN does not divide UInt64");
  // CANN vouches for Int32 only up to 2**24.
  const Array a = converted(given_a, MC_INT64);
  const Array b = converted(given_b, MC_INT64);
  // By 0, and by -1, which can overflow, the remainder is 0 and the quotient is a * b.
  const Array is_special = compare(kEqual, b, 0) | compare(kEqual, b, -1);
  const Array divisor = where(is_special, constant(b, 1), b);
  if (gives_remainder) return apply(op, a, divisor, into);
  return where(is_special, a * b, apply(op, a, divisor), into);
}

Array power(const Array& a, const Array& b, const Array* into) {
  if (is_float(a.dtype)) return apply(kPow, a, b, into);
  // Only 1 and -1 survive a negative exponent, of which only the parity matters.
  const Array one = constant(a, 1);
  const Array is_negative = compare(kLess, b, 0);
  const Array vanishes = is_negative & compare(kNotEqual, apply(kAbs, a), one);
  return where(vanishes, constant(a, 0), apply(kPow, a, where(is_negative, b & one, b)), into);
}

// CANN defines only counts from 0 to below the width.
Array shift(bool to_left, const Array& a, const Array& count, const Array& output) {
  const Array most = constant(count, 8 * mc_item_size(a.dtype) - 1);
  const Array is_beyond = compare(kLess, count, 0) | compare(kGreater, count, most);
  const Array x = a.broadcast_to(output.shape);  // It is the shape of the result.
  const Array allowed = where(is_beyond, most, count);
  if (!to_left) return apply(kRightShift, x, allowed, &output);
  return where(is_beyond, constant(a, 0), apply(kLeftShift, x, allowed), &output);
}

Array binary(McOpcode opcode, const Array& a, const Array& b, const Array& output) {
  const Array* into = &output;
  switch (opcode) {  // clang-format off
    case MC_ADD:           return apply(kAdd, a, b, into);
    case MC_SUB:           return apply(kSub, a, b, into);
    case MC_MUL:           return apply(kMul, a, b, into);
    case MC_DIV:           return apply(kDiv, a, b, into);
    case MC_FLOOR_DIV:     return floor_division(false, a, b, into);
    case MC_MOD:           return floor_division(true, a, b, into);
    case MC_POW:           return power(a, b, into);
    case MC_ATAN2:         return apply(kAtan2, a, b, into);
    case MC_MAXIMUM:       return apply(kMaximum, a, b, into);
    case MC_MINIMUM:       return apply(kMinimum, a, b, into);
    case MC_EQUAL:         return compare(kEqual, as_signed(a), as_signed(b), into);
    case MC_NOT_EQUAL:     return compare(kNotEqual, as_signed(a), as_signed(b), into);
    case MC_LESS:          return compare(kLess, a, b, into);
    case MC_LESS_EQUAL:    return compare(kGreaterEqual, b, a, into);
    case MC_GREATER:       return compare(kGreater, a, b, into);
    case MC_GREATER_EQUAL: return compare(kGreaterEqual, a, b, into);
    case MC_BITWISE_AND:   return apply(kAnd, a, b, into);
    case MC_BITWISE_OR:    return apply(kOr, a, b, into);
    case MC_BITWISE_XOR:   return apply(kXor, a, b, into);
    case MC_SHIFT_LEFT:    return shift(true, a, b, output);
    case MC_SHIFT_RIGHT:   return shift(false, a, b, output);
    default:               fail(MC_UNSUPPORTED, "Ascend has no kernel for the opcode ", opcode);
  }  // clang-format on
}

}  // namespace

void run_elementwise(const Work& work) {
  const McOpcode opcode = opcode_of(work.node.op).value();
  const std::vector<Array>& in = work.in;
  const Array& y = work.out[0];
  if (opcode == MC_WHERE) return store(y, where(in[0], in[1], in[2], &y));
  if (in.size() == 1) return store(y, unary(opcode, with_wide_integers(in[0]), &y));
  if (in[0].dtype == MC_BOOL && opcode >= MC_EQUAL)
    return store(y, binary(opcode, in[0], in[1], y));
  if (in[0].dtype == MC_UINT64 && (opcode == MC_MAXIMUM || opcode == MC_MINIMUM)) {
    const Binary& beats = opcode == MC_MAXIMUM ? kGreater : kLess;
    return store(y, where(compare(beats, in[0], in[1]), in[0], in[1], &y));
  }
  store(y, binary(opcode, with_wide_integers(in[0]), with_wide_integers(in[1]), y));
}

}  // namespace mindcore::ascend
