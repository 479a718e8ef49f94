// Expressions on arrays. Each queues operators, and broadcasts operands, which share a dtype.
// The result is made in `into` if that has its dtype and shape, and else in a temporary.
#pragma once

#include "device/ascend/operators.h"

namespace mindcore::ascend {

Array result_in(const Array* into, McDType dtype, const Sizes& shape);

// Copies and broadcasts. Either array may have negative strides.
void assign(const Array& to, const Array& from);
// Converts, and copies unless the value is there already.
void store(const Array& to, const Array& value);
void fill(const Array& array, long double value);
Array filled(McDType dtype, const Sizes& shape, long double value);
inline Array constant(const Array& like, long double value) {
  return filled(like.dtype, {}, value);
}
Array iota(int64_t size, const Array* into = nullptr);

// These four copy only if they must.
Array without_negative_strides(const Array& x);
Array made_dense(const Array& x);
Array reshaped(const Array& x, const Sizes& shape);
// Floats saturate, and integers wrap.
Array converted(const Array& x, McDType dtype, const Array* into = nullptr);

// The same bits, for operators that lack unsigned dtypes.
Array as_signed(const Array& x);
// Bool and small or unsigned integers in a signed dtype that holds them; UInt64 as it is.
Array with_wide_integers(const Array& x);
// That, and half types as float32.
Array widened(const Array& x);

Array apply(const aclnn::Unary& op, const Array& x, const Array* into = nullptr);
Array apply(const aclnn::Binary& op, const Array& a, const Array& b, const Array* into = nullptr);
Array apply(const aclnn::Sum& op, const Array& a, const Array& b, const Array* into = nullptr);
Array compare(const aclnn::Binary& op, const Array& a, const Array& b, const Array* into = nullptr);
Array compare(const aclnn::Binary& op, const Array& a, long double b);
Array where(const Array& condition, const Array& a, const Array& b, const Array* into = nullptr);
inline Array is_nan(const Array& x) { return compare(aclnn::kNotEqual, x, x); }

inline Array operator+(const Array& a, const Array& b) { return apply(aclnn::kAdd, a, b); }
inline Array operator-(const Array& a, const Array& b) { return apply(aclnn::kSub, a, b); }
inline Array operator*(const Array& a, const Array& b) { return apply(aclnn::kMul, a, b); }
inline Array operator&(const Array& a, const Array& b) { return apply(aclnn::kAnd, a, b); }
inline Array operator|(const Array& a, const Array& b) { return apply(aclnn::kOr, a, b); }
inline Array operator^(const Array& a, const Array& b) { return apply(aclnn::kXor, a, b); }

// The axes keep size 1. x is not empty.
Array reduce(McOpcode reduction, const Array& x, const Sizes& axes, const Array* into = nullptr);
// Every index is in range.
Array gather(const Array& x, int64_t axis, const Array& index, const Array* into = nullptr);

}  // namespace mindcore::ascend
