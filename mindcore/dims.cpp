#include "mindcore/dims.h"

#include <ostream>

#include "mindcore/error.h"

namespace mindcore {

Dims Dims::filled(int64_t count, int64_t value) {
  Dims dims;
  while (dims.size() < count) dims.push_back(value);
  return dims;
}

Dims Dims::range(int64_t first, int64_t last) {
  Dims dims;
  for (; first < last; ++first) dims.push_back(first);
  return dims;
}

Dims Dims::with(int64_t index, int64_t value) const {
  Dims dims = *this;
  dims[index] = value;
  return dims;
}

Dims Dims::followed_by(const Dims& tail) const {
  Dims dims = *this;
  for (const int64_t value : tail) dims.push_back(value);
  return dims;
}

void Dims::refuse_more_axes() {
  fail(MC_VALUE_ERROR, "a tensor has at most ", MC_MAX_RANK, " axes");
}

std::ostream& operator<<(std::ostream& out, const Dims& dims) {
  out << '(';
  for (int64_t i = 0; i < dims.size(); ++i) out << (i > 0 ? ", " : "") << dims[i];
  return out << (dims.size() == 1 ? ",)" : ")");
}

int64_t element_count(const Dims& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size");
    // The other sizes of an empty shape count too, because strides multiply them.
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      fail(MC_OUT_OF_MEMORY, "the shape ", shape, " has more than 2**56 elements");
    }
  }
  return empty ? 0 : count;
}

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_dense(const Dims& shape, const Dims& strides) {
  int64_t expected = 1;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return shape.contains(0);
    expected *= shape[axis];
  }
  return true;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int64_t axis = -shorter.size(); axis < 0; ++axis) {
    if (shape[axis] == 1) shape[axis] = shorter[axis];
    require(shorter[axis] == 1 || shorter[axis] == shape[axis], "the shapes ", a, " and ", b,
            " do not broadcast");
  }
  return shape;
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  if (from.size() > to.size()) return false;
  for (int64_t axis = -from.size(); axis < 0; ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis]) return false;
  }
  return true;
}

Dims broadcast_strides(const Dims& shape, const Dims& strides, const Dims& to) {
  Dims result = Dims::filled(to.size(), 0);
  for (int64_t axis = -shape.size(); axis < 0; ++axis) {
    if (shape[axis] != 1) result[axis] = strides[axis];
  }
  return result;
}

int64_t normalize_axis(int64_t axis, const Dims& shape) {
  require(axis >= -shape.size() && axis < shape.size(), "axis ", axis,
          " is out of range for the shape ", shape);
  return axis < 0 ? axis + shape.size() : axis;
}

Dims normalize_axes(const Dims& axes, const Dims& shape) {
  uint32_t seen = 0;
  for (const int64_t axis : axes) {
    const uint32_t bit = 1U << normalize_axis(axis, shape);
    require((seen & bit) == 0, "the axes ", axes, " name one axis twice");
    seen |= bit;
  }
  Dims sorted;
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    if ((seen >> axis & 1U) != 0) sorted.push_back(axis);
  }
  return sorted;
}

}  // namespace mindcore
