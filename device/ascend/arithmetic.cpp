#include "device/ascend/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace mindcore::ascend {
namespace {

bool is_unsigned(McDType dtype) { return dtype >= MC_UINT8 && dtype <= MC_UINT64; }

Sizes broadcast_shape(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Sizes shape = a;
  std::transform(b.rbegin(), b.rend(), shape.rbegin(), shape.rbegin(),
                 [](int64_t one, int64_t other) { return one == 1 ? other : one; });
  return shape;
}

// Turns the view round along its axes of negative stride, and gives those.
Sizes turn_forward(Array& x) {
  Sizes axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] >= 0) continue;
    if (x.shape[axis] > 1) {
      x = x.slice(axis, x.shape[axis] - 1, x.shape[axis], -1);
      axes.push_back(axis);
    } else {
      x.strides[axis] = 0;
    }
  }
  return axes;
}

Array flipped(const Array& x, const Sizes& axes) {
  if (axes.empty() || x.size() == 0) return x;
  Array result = Array::temporary(x.dtype, x.shape);
  aclnn::kFlip(as_signed(x), axes, as_signed(result));
  return result;
}

// What a value out of range becomes is CANN's choice.
Array cast(const Array& x, McDType dtype, const Array* into = nullptr) {
  if (x.dtype == dtype) return x;
  Array result = result_in(into, dtype, x.shape);
  aclnn::kCast(x.dtype == MC_BOOL ? made_dense(x) : x, dtype, result);  // Bool may not be strided.
  return result;
}

long double values_of(McDType integer) {
  return std::ldexp(1.0L, 8 * static_cast<int>(mc_item_size(integer)));
}

Array saturated(const Array& given, McDType dtype, const Array* into) {
  const Array x = widened(given);
  const long double least = is_unsigned(dtype) ? 0 : -values_of(dtype) / 2;
  const long double greatest = least + values_of(dtype) - 1;
  const Array inside = cast(x, dtype);
  return where(compare(aclnn::kGreaterEqual, x, greatest), constant(inside, greatest),
               where(compare(aclnn::kLess, x, least), constant(inside, least), inside), into);
}

Array wrapped(const Array& given, McDType dtype, const Array* into) {
  const int64_t from = mc_item_size(given.dtype);
  const int64_t to = mc_item_size(dtype);
  if (from == to) return given.viewed_as(dtype);
  if (from < to) {
    if (is_unsigned(given.dtype) || !is_unsigned(dtype)) return cast(given, dtype, into);
    return cast(given, static_cast<McDType>(dtype - MC_UINT8 + MC_INT8)).viewed_as(dtype);
  }
  const Array x = with_wide_integers(as_signed(given));
  const Array low_bits = x & constant(x, values_of(dtype) - 1);
  if (is_unsigned(dtype)) return cast(low_bits, dtype, into);
  const Array sign = constant(x, values_of(dtype) / 2);
  return cast((low_bits ^ sign) - sign, dtype, into);
}

}  // namespace

Array result_in(const Array* into, McDType dtype, const Sizes& shape) {
  const bool fits = into != nullptr && into->dtype == dtype && into->shape == shape;
  return fits ? *into : Array::temporary(dtype, shape);
}

void assign(const Array& to, const Array& from) {
  if (to.size() == 0) return;
  Array window = to;
  const Sizes axes = turn_forward(window);
  const Array source = without_negative_strides(from);
  aclnn::kCopy(window, axes.empty() ? source : flipped(source.broadcast_to(to.shape), axes));
}

void store(const Array& to, const Array& value) {
  const Array result = converted(value, to.dtype, &to);
  if (result.address != to.address) assign(to, result);
}

void fill(const Array& array, long double value) {
  if (array.size() > 0) aclnn::kFill(array, {array.dtype, value});
}

Array filled(McDType dtype, const Sizes& shape, long double value) {
  Array array = Array::temporary(dtype, shape);
  fill(array, value);
  return array;
}

Array iota(int64_t size, const Array* into) {
  Array result = result_in(into, MC_INT64, {size});
  if (size > 0)
    aclnn::kArange({MC_INT64, 0}, {MC_INT64, static_cast<long double>(size)}, {MC_INT64, 1},
                   result);
  return result;
}

Array without_negative_strides(const Array& x) {
  Array forward = x;
  const Sizes axes = turn_forward(forward);
  return flipped(forward, axes);
}

Array made_dense(const Array& x) {
  if (x.is_dense()) return x;
  Array copy = Array::temporary(x.dtype, x.shape);
  assign(copy, x);
  return copy;
}

Array reshaped(const Array& x, const Sizes& shape) {
  const Array source = made_dense(x);
  return {Operand::dense(x.dtype, shape), source.address, source.owner};
}

Array converted(const Array& x, McDType dtype, const Array* into) {
  if (x.dtype == dtype) return x;
  if (x.size() == 0) return Array::temporary(dtype, x.shape);
  if (is_float(dtype) || dtype == MC_BOOL || x.dtype == MC_BOOL) return cast(x, dtype, into);
  return is_float(x.dtype) ? saturated(x, dtype, into) : wrapped(x, dtype, into);
}

Array as_signed(const Array& x) {
  return is_unsigned(x.dtype) ? x.viewed_as(static_cast<McDType>(x.dtype - MC_UINT8 + MC_INT8)) : x;
}

Array with_wide_integers(const Array& x) {
  if (x.dtype == MC_UINT32) return converted(x, MC_INT64);
  return is_float(x.dtype) || mc_item_size(x.dtype) >= 4 ? x : converted(x, MC_INT32);
}

Array widened(const Array& x) {
  return is_half(x.dtype) ? converted(x, MC_FLOAT32) : with_wide_integers(x);
}

Array apply(const aclnn::Unary& op, const Array& x, const Array* into) {
  if (is_half(x.dtype) && !contains(op.dtypes, x.dtype)) return apply(op, widened(x));
  Array result = result_in(into, x.dtype, x.shape);
  op(x, result);
  return result;
}

Array apply(const aclnn::Binary& op, const Array& a, const Array& b, const Array* into) {
  Array result = result_in(into, a.dtype, broadcast_shape(a.shape, b.shape));
  op(a, b, result);
  return result;
}

Array apply(const aclnn::Sum& op, const Array& a, const Array& b, const Array* into) {
  Array result = result_in(into, a.dtype, broadcast_shape(a.shape, b.shape));
  op(a, b, {a.dtype, 1}, result);
  return result;
}

Array compare(const aclnn::Binary& op, const Array& a, const Array& b, const Array* into) {
  Array result = result_in(into, MC_BOOL, broadcast_shape(a.shape, b.shape));
  op(a, b, result);
  return result;
}

Array compare(const aclnn::Binary& op, const Array& a, long double b) {
  return compare(op, a, constant(a, b));
}

Array where(const Array& condition, const Array& a, const Array& b, const Array* into) {
  const Sizes shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape));
  Array result = result_in(into, a.dtype, shape);
  aclnn::kWhere(condition, a, b, result);
  return result;
}

Array reduce(McOpcode reduction, const Array& x, const Sizes& axes, const Array* into) {
  if (axes.empty()) return x;  // To CANN, no axes are all axes.
  if (reduction == MC_REDUCE_PROD && axes.size() > 1) {
    return reduce(reduction, reduce(reduction, x, {axes[0]}), {axes.begin() + 1, axes.end()}, into);
  }
  Sizes shape = x.shape;
  for (const int64_t axis : axes) shape[axis] = 1;
  Array result = result_in(into, x.dtype, shape);
  if (reduction == MC_REDUCE_SUM) {
    aclnn::kReduceSum(x, axes, true, x.dtype, result);
  } else if (reduction == MC_REDUCE_PROD) {
    aclnn::kProd(x, axes[0], true, x.dtype, result);
  } else {
    (reduction == MC_REDUCE_MAX ? aclnn::kAmax : aclnn::kAmin)(x, axes, true, result);
  }
  return result;
}

Array gather(const Array& x, int64_t axis, const Array& index, const Array* into) {
  Array result = result_in(into, x.dtype, index.shape);
  aclnn::kGather(x, axis, index, result);
  return result;
}

}  // namespace mindcore::ascend
