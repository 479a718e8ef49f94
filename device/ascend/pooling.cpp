// Pooling: CANN's operators where they take the geometry, and else one step for each tap.
#include <algorithm>
#include <functional>
#include <limits>

#include "device/ascend/kernels.h"

namespace mindcore::ascend {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A geometry as CANN's two-dimensional operators want it. One axis becomes a plane of one row.
struct Plane {
  static std::optional<Plane> of(const Node& node, McDType dtype) {
    const Sizes& window = node.integers("window");
    const Sizes& padding = node.integers("pad_before");
    const auto is_narrow = [](int64_t pad, int64_t size) { return pad <= size / 2; };
    if (window.size() > 2 || dtype == MC_FLOAT64 || node.has_empty_input() ||
        std::ranges::max(node.integers("dilation")) > 1 || padding != node.integers("pad_after") ||
        !std::ranges::equal(padding, window, is_narrow))
      return std::nullopt;
    const auto two = [](const Sizes& given, int64_t first) {
      return given.size() == 2 ? given : Sizes{first, given[0]};
    };
    return Plane{two(window, 1), two(node.integers("stride"), 1), two(padding, 0)};
  }

  static Array image(const Array& x) {
    return x.rank() == 4 ? x : reshaped(x, {x.shape[0], x.shape[1], 1, x.shape[2]});
  }

  Sizes window;
  Sizes stride;
  Sizes padding;
};

// The first generation's average pooling is on the Cube unit, which has no float32.
std::optional<Plane> plane_for_sums(const Node& node, McDType dtype) {
  if (generation() == Generation::kFirst && dtype == MC_FLOAT32) return std::nullopt;
  return Plane::of(node, dtype);
}

using Arrays = std::vector<Array>;
using TapStep = std::function<void(const Arrays& images, const Arrays& pooled)>;

// For each tap of the window in row-major order, gives the parts of the pooled arrays whose tap is
// not padding, and the parts of the images that they read.
void for_each_tap(const Node& node, const Arrays& images, const Arrays& pooled, const TapStep& step,
                  int64_t axis = 2) {
  if (axis == images[0].rank()) return step(images, pooled);
  const auto setting = [&](const char* name) { return node.integers(name)[axis - 2]; };
  const int64_t stride = setting("stride");
  for (int64_t tap = 0; tap < setting("window"); ++tap) {
    const int64_t offset = tap * setting("dilation") - setting("pad_before");
    const int64_t first = ceil_div(std::max<int64_t>(-offset, 0), stride);
    const int64_t end =
        std::min(pooled[0].shape[axis],
                 ceil_div(std::max<int64_t>(images[0].shape[axis] - offset, 0), stride));
    if (first >= end) continue;
    Arrays read = images;
    Arrays written = pooled;
    for (Array& x : read) x = x.slice(axis, offset + first * stride, end - first, stride);
    for (Array& y : written) y = y.slice(axis, first, end - first);
    for_each_tap(node, read, written, step, axis + 1);
  }
}

Array flat_planes(const Array& x) {
  return reshaped(x, {x.shape[0], x.shape[1], product(std::span(x.shape).subspan(2))});
}

// The operator takes no NaN and no -inf. So it finds the positions from stand-ins that keep the
// order, but for ties with the two extreme finite numbers, and the maxima are fetched from x.
void max_pool_natively(const Plane& plane, const Array& x, const Array& y, const Array& positions) {
  constexpr float kGreatest = std::numeric_limits<float>::max();
  const Array wide = widened(x);
  const Array finite =
      apply(aclnn::kMaximum, apply(aclnn::kMinimum, wide, constant(wide, kGreatest)),
            constant(wide, -kGreatest));
  const Array ranks = where(is_nan(wide), constant(wide, kInfinity), finite);
  aclnn::kMaxPool(Plane::image(ranks), plane.window, plane.stride, plane.padding, {1, 1}, false,
                  Plane::image(Array::temporary(MC_FLOAT32, y.shape)), Plane::image(positions));
  const Array maxima = flat_planes(y);
  gather(flat_planes(x), 2, flat_planes(positions), &maxima);
}

}  // namespace

void run_max_pool(const Work& work) {
  const Array& x = work.in[0];
  const std::optional<Plane> plane = Plane::of(work.node, x.dtype);
  if (plane && generation() != Generation::kFirst)
    return max_pool_natively(*plane, x, work.out[0], work.out[1]);

  fill(work.out[0], -kInfinity);
  fill(work.out[1], -1);
  const Sizes spatial(x.shape.begin() + 2, x.shape.end());
  const Array places = reshaped(converted(iota(product(spatial)), MC_INT32), spatial);
  const Array none = constant(places, -1);
  for_each_tap(work.node, {x, places.broadcast_to(x.shape)}, work.out,
               [&](const Arrays& tap, const Arrays& best) {
                 const Array wins = compare(aclnn::kGreater, tap[0], best[0]) |
                                    (is_nan(tap[0]) & compare(aclnn::kEqual, best[0], best[0])) |
                                    compare(aclnn::kEqual, best[1], none);
                 for (const size_t i : {0, 1}) where(wins, tap[i], best[i], &best[i]);
               });
}

// aclnnMaxPool2dWithIndicesBackward takes no NaN and no -inf, which loss scaling must see.
void run_max_pool_grad(const Work& work) {
  const Array dx = flat_planes(work.out[0]);
  if (work.node.has_empty_input()) return fill(dx, 0);
  const Array dy = widened(flat_planes(work.in[0]));
  const Array positions = flat_planes(work.in[1]);
  const Array origin = constant(positions, 0);
  const Array is_inside = compare(aclnn::kGreaterEqual, positions, origin) &
                          compare(aclnn::kLess, positions, dx.shape[2]);
  const Array sums = result_in(&dx, dy.dtype, dx.shape);
  fill(sums, 0);
  aclnn::kScatterAdd(sums, 2, where(is_inside, positions, origin),
                     where(is_inside, dy, constant(dy, 0)), sums);
  store(dx, sums);
}

void run_sum_pool(const Work& work) {
  const Array& y = work.out[0];
  if (const std::optional<Plane> plane = plane_for_sums(work.node, y.dtype)) {
    return aclnn::kAvgPool(Plane::image(work.in[0]), plane->window, plane->stride, plane->padding,
                           false, true, 1, aclnn::kKeepDtype, Plane::image(y));
  }
  const Array x = widened(work.in[0]);
  const Array sums = result_in(&y, x.dtype, y.shape);
  fill(sums, 0);
  for_each_tap(work.node, {x}, {sums}, [](const Arrays& tap, const Arrays& total) {
    apply(aclnn::kAdd, total[0], tap[0], total.data());
  });
  store(y, sums);
}

void run_sum_pool_grad(const Work& work) {
  const Array& dx = work.out[0];
  if (const std::optional<Plane> plane = plane_for_sums(work.node, dx.dtype)) {
    const Array unread_x = Plane::image(Array::temporary(dx.dtype, dx.shape));
    return aclnn::kAvgPoolBackward(Plane::image(work.in[0]), unread_x, plane->window, plane->stride,
                                   plane->padding, false, true, 1, aclnn::kKeepDtype,
                                   Plane::image(dx));
  }
  const Array dy = widened(work.in[0]);
  const Array sums = result_in(&dx, dy.dtype, dx.shape);
  fill(sums, 0);
  for_each_tap(work.node, {sums}, {dy}, [](const Arrays& total, const Arrays& term) {
    apply(aclnn::kAdd, total[0], term[0], total.data());
  });
  store(dx, sums);
}

}  // namespace mindcore::ascend
