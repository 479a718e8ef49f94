// Reductions, sorting and indexing.
#include <algorithm>
#include <numeric>
#include <utility>

#include "arguments.h"

namespace doubles::cann {
namespace {

using Combine = Number (*)(Number, Number, int dtype);

// Half types are rounded at each step: nothing promises more.
Number plus(Number a, Number b, int dtype) {
  if (!is_float(dtype)) return bits_of(a) + bits_of(b);
  return (kHalves >> dtype & 1U) != 0 ? rounded_to(dtype, a + b) : a + b;
}
Number times(Number a, Number b, int dtype) {
  return is_float(dtype) ? a * b : Number(bits_of(a) * bits_of(b));
}
Number greater(Number a, Number b, int /*dtype*/) { return a > b || std::isnan(a) ? a : b; }
Number lesser(Number a, Number b, int /*dtype*/) { return a < b || std::isnan(a) ? a : b; }

Work reduce(Handle self, Sizes axes, bool keeps_axes, int dtype, Handle out, Combine combine) {
  const Tensor x = tensor(self, kCommon);
  require(keeps_axes && (dtype < 0 || dtype == x.dtype), "the double keeps the axes and the dtype");
  if (axes.empty()) {  // They stand for all.
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  Sizes shape = x.shape;
  for (const int64_t axis : axes) shape[x.axis(axis)] = 1;
  const Tensor y = tensor_like(out, x.dtype, shape);
  return [=] {
    Sizes strides = dense_strides(shape);
    for (const int64_t axis : axes) strides[x.axis(axis)] = 0;
    const Numbers values = x.read();
    Numbers results(y.size());
    std::vector<bool> has_begun(y.size());
    size_t next = 0;
    for (const int64_t at : offsets(x.shape, strides)) {
      results[at] = has_begun[at] ? combine(results[at], values[next], x.dtype) : values[next];
      has_begun[at] = true;
      ++next;
    }
    y.write(results);
  };
}

Work cumsum(Handle self, int64_t axis, int dtype, Handle out) {
  const Tensor x = tensor(self, (kFloats | kIntegers) & 1U << dtype);
  const Tensor y = tensor_like(out, dtype, x.shape);
  return [x, y, axis = x.axis(axis)] {
    Numbers values = x.read();
    for (const Sizes& line : lines_along(x.shape, axis)) {
      for (size_t i = 1; i < line.size(); ++i)
        values[line[i]] = plus(values[line[i - 1]], values[line[i]], x.dtype);
    }
    y.write(values);
  };
}

Work flip(Handle self, Handle dims, Handle out) {
  const Tensor x = tensor(self, kCommon);
  Tensor reversed = x;
  for (const int64_t given : integers(dims)) {
    const int64_t axis = x.axis(given);
    reversed.offset += (x.shape[axis] - 1) * x.strides[axis];
    reversed.strides[axis] *= -1;
  }
  return [reversed, y = tensor_like(out, x.dtype, x.shape)] { y.write(reversed.read()); };
}

Work arange(Handle start, Handle end, Handle step, Handle out) {
  const Tensor y = tensor(out, kIndices);
  const Number first = scalar(start, y.dtype);
  require(scalar(step, y.dtype) == 1, "the double knows only a step of 1");
  require(y.rank() == 1 && scalar(end, y.dtype) - first == y.size(), "out has the wrong shape");
  return [=] {
    Numbers values(y.size());
    std::iota(values.begin(), values.end(), first);
    y.write(values);
  };
}

Work sort(Handle self, bool is_stable, int64_t axis, bool descends, Handle values_out,
          Handle order_out) {
  const Tensor x = tensor(self, kCommon & ~kOf<kF64>);
  const Tensor sorted = tensor_like(values_out, x.dtype, x.shape);
  const Tensor positions = tensor_like(order_out, kI64, x.shape);
  require(x.dtype != kBf16 || x.shape[x.axis(axis)] > 1, "bfloat16 needs an axis longer than 1");
  return [=, axis = x.axis(axis)] {
    const Numbers values = x.read();
    Numbers results(values.size());
    Numbers orders(values.size());
    for (const Sizes& line : lines_along(x.shape, axis)) {
      Sizes order(line.size());
      std::iota(order.begin(), order.end(), 0);
      if (!is_stable) std::ranges::reverse(order);
      std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
        const Number a = values[line[descends ? j : i]];
        const Number b = values[line[descends ? i : j]];
        return a < b || (std::isnan(b) && !std::isnan(a));
      });
      for (size_t i = 0; i < line.size(); ++i) {
        results[line[i]] = values[line[order[i]]];
        orders[line[i]] = order[i];
      }
    }
    sorted.write(results);
    positions.write(orders);
  };
}

Tensor index_for(const Tensor& x, int64_t axis, Handle handle) {
  Tensor index = tensor(handle, kIndices);
  require(index.rank() == x.rank(), "the index has another rank");
  for (int64_t i = 0; i < x.rank(); ++i)
    require(i == x.axis(axis) || index.shape[i] <= x.shape[i],
            "the index is too large off the axis");
  return index;
}

// For each element of the index, the row-major position in x that it names.
Sizes targets(const Tensor& x, int64_t axis, const Tensor& index) {
  Sizes strides = dense_strides(x.shape);
  const int64_t step = std::exchange(strides[axis], 0);
  Sizes found = offsets(index.shape, strides);
  const Numbers indices = index.read();
  for (size_t i = 0; i < found.size(); ++i) {
    require(indices[i] >= 0 && indices[i] < x.shape[axis], "an index is out of range");
    found[i] += static_cast<int64_t>(indices[i]) * step;
  }
  return found;
}

Work gather(Handle self, int64_t axis, Handle indices, Handle out) {
  const Tensor x = tensor(self, kAll);
  const Tensor index = index_for(x, axis, indices);
  return [=, y = tensor_like(out, x.dtype, index.shape)] {
    const Numbers values = x.read();
    Numbers results;
    for (const int64_t at : targets(x, x.axis(axis), index)) results.push_back(values[at]);
    y.write(results);
  };
}

// Which of several stores wins is not documented. Here it is the first.
Work scatter(Handle self, int64_t axis, Handle indices, Handle source, int64_t reduction,
             Handle out) {
  const Tensor x = tensor(self, kCommon);
  const Tensor index = index_for(x, axis, indices);
  const Tensor updates = tensor_like(source, x.dtype, index.shape);
  const Tensor y = tensor_like(out, x.dtype, x.shape);
  require(reduction == 0 || reduction == 1, "the double only replaces and adds");
  require(reduction == 0 || (updates.is_dense() && y.is_dense()), "src and out are dense");
  return [=] {
    Numbers values = x.read();
    const Numbers given = updates.read();
    const Sizes places = targets(x, x.axis(axis), index);
    for (size_t i = places.size(); i-- > 0;)
      values[places[i]] = reduction == 0 ? given[i] : plus(values[places[i]], given[i], x.dtype);
    y.write(values);
  };
}

}  // namespace

OPERATOR(ReduceSum, (Handle self, Handle dims, bool keeps, int dtype, Handle out),
         reduce(self, integers(dims), keeps, dtype, out, plus))
OPERATOR(ProdDim, (Handle self, int64_t dim, bool keeps, int dtype, Handle out),
         reduce(self, {dim}, keeps, dtype, out, times))
OPERATOR(Amax, (Handle self, Handle dims, bool keeps, Handle out),
         reduce(self, integers(dims), keeps, -1, out, greater))
OPERATOR(Amin, (Handle self, Handle dims, bool keeps, Handle out),
         reduce(self, integers(dims), keeps, -1, out, lesser))
OPERATOR(Cumsum, (Handle self, int64_t dim, int dtype, Handle out), cumsum(self, dim, dtype, out))
OPERATOR(Flip, (Handle self, Handle dims, Handle out), flip(self, dims, out))
OPERATOR(Arange, (Handle start, Handle end, Handle step, Handle out), arange(start, end, step, out))
OPERATOR(Sort,
         (Handle self, bool stable, int64_t dim, bool descending, Handle values, Handle order),
         sort(self, stable, dim, descending, values, order))
OPERATOR(Gather, (Handle self, int64_t dim, Handle index, Handle out),
         gather(self, dim, index, out))
OPERATOR(Scatter,
         (Handle self, int64_t dim, Handle index, Handle source, int64_t reduction, Handle out),
         scatter(self, dim, index, source, reduction, out))
OPERATOR(ScatterAdd, (Handle self, int64_t dim, Handle index, Handle source, Handle out),
         scatter(self, dim, index, source, 1, out))

}  // namespace doubles::cann
