// A filter and a line of outputs are polynomials, which are evaluated at 0, ±kNear, ±kFar and
// infinity. These points lose fewer digits than the textbook's ±1 and ±2.
#include "device/cpu/simd/winograd.h"

#include <array>

#include "device/cpu/simd/vector.h"

namespace mindcore::cpu::MC_ISA {
namespace {

constexpr float kNear = 0.625F;
constexpr float kFar = 1.5F;
constexpr float kNear2 = kNear * kNear;
constexpr float kFar2 = kFar * kFar;
// One over the product of a point's distances to the others.
constexpr float kZeroWeight = 1 / (kNear2 * kFar2);
constexpr float kNearWeight = 1 / (2 * kNear2 * (kNear2 - kFar2));
constexpr float kFarWeight = 1 / (2 * kFar2 * (kFar2 - kNear2));

template <size_t kSize>
using Line = std::array<Vector, kSize>;

Line<6> input_line(const Line<6>& d) {
  const Vector near_even = d[4] - kFar2 * d[2];
  const Vector near_odd = d[3] - kFar2 * d[1];
  const Vector far_even = d[4] - kNear2 * d[2];
  const Vector far_odd = d[3] - kNear2 * d[1];
  return {kNear2 * kFar2 * d[0] + (d[4] - (kNear2 + kFar2) * d[2]),
          near_even + kNear * near_odd,
          near_even - kNear * near_odd,
          far_even + kFar * far_odd,
          far_even - kFar * far_odd,
          kNear2 * kFar2 * d[1] + (d[5] - (kNear2 + kFar2) * d[3])};
}

Line<6> cotangent_line(const Line<4>& y) {
  const Vector near_even = y[0] + kNear2 * y[2];
  const Vector near_odd = y[1] + kNear2 * y[3];
  const Vector far_even = y[0] + kFar2 * y[2];
  const Vector far_odd = y[1] + kFar2 * y[3];
  return {y[0],
          near_even + kNear * near_odd,
          near_even - kNear * near_odd,
          far_even + kFar * far_odd,
          far_even - kFar * far_odd,
          y[3]};
}

// The adjoint of cotangent_line.
Line<4> output_line(const Line<6>& m) {
  const Vector near_even = m[1] + m[2];
  const Vector near_odd = m[1] - m[2];
  const Vector far_even = m[3] + m[4];
  const Vector far_odd = m[3] - m[4];
  return {m[0] + near_even + far_even, kNear * near_odd + kFar * far_odd,
          kNear2 * near_even + kFar2 * far_even,
          kNear2 * kNear * near_odd + (kFar2 * kFar * far_odd + m[5])};
}

Line<6> filter_line(const Line<3>& g) {
  const Vector near_even = kNearWeight * g[0] + kNearWeight * kNear2 * g[2];
  const Vector far_even = kFarWeight * g[0] + kFarWeight * kFar2 * g[2];
  return {kZeroWeight * g[0],
          near_even + kNearWeight * kNear * g[1],
          near_even - kNearWeight * kNear * g[1],
          far_even + kFarWeight * kFar * g[1],
          far_even - kFarWeight * kFar * g[1],
          g[2]};
}

// The adjoint of filter_line.
Line<3> filter_gradient_line(const Line<6>& u) {
  const Vector near_even = u[1] + u[2];
  const Vector far_even = u[3] + u[4];
  return {kZeroWeight * u[0] + kNearWeight * near_even + kFarWeight * far_even,
          kNearWeight * kNear * (u[1] - u[2]) + kFarWeight * kFar * (u[3] - u[4]),
          kNearWeight * kNear2 * near_even + (kFarWeight * kFar2 * far_even + u[5])};
}

// Transforms the columns of a square, and then its rows.
template <size_t kFrom, size_t kTo, Line<kTo> (*kTransform)(const Line<kFrom>&)>
void both_ways(const auto& read, const auto& write) {
  std::array<Line<kFrom>, kTo> halfway;
  unrolled<kFrom>([&](auto column) {
    Line<kFrom> line;
    unrolled<kFrom>([&](auto row) { line[row] = read(row, column); });
    const Line<kTo> transformed = kTransform(line);
    unrolled<kTo>([&](auto row) { halfway[row][column] = transformed[row]; });
  });
  unrolled<kTo>([&](auto row) {
    const Line<kTo> transformed = kTransform(halfway[row]);
    unrolled<kTo>([&](auto column) { write(row, column, transformed[column]); });
  });
}

// The points come in order, so one moving pointer serves them. They are too many streams for the
// processor to foresee, so the transforms of tiles fetch what the next tile will touch.
template <bool kFetches>
auto point_writer(float*& cursor, int64_t point_pitch) {
  return [&cursor, point_pitch](int64_t, int64_t, Vector value) {
    if (kFetches) __builtin_prefetch(cursor + kPanelWidth, 1);
    store(std::exchange(cursor, cursor + point_pitch), value);
  };
}

// Where each pixel of a square is, with `outside` standing in for the padding.
template <int64_t kSide>
struct Pixels {
  // NOLINTNEXTLINE(readability-non-const-parameter): results are written through it
  Pixels(const Patch& patch, float* outside) {
    unrolled<kSide>([&](auto row) {
      unrolled<kSide>([&](auto column) {
        const bool is_inside = (row >= patch.top) & (row < patch.bottom) & (column >= patch.left) &
                               (column < patch.right);
        const int64_t offset = patch.corner + row * patch.row_pitch + column * patch.pixel_pitch;
        at[row][column] = is_inside ? patch.image + offset : outside;
      });
    });
  }
  float* at[kSide][kSide];
};

// Calls body(first channel, count), with a constant count for whole vectors.
void for_each_vector(int64_t channels, const auto& body) {
  int64_t first = 0;
  for (; first + kWidth <= channels; first += kWidth) body(first, kWidth);
  if (first < channels) body(first, channels - first);
}

// Zero times a number is NaN unless the number is finite.
class FiniteCheck {
 public:
  void add(int64_t chain, Vector value) { sums_[chain] += value * 0.0F; }
  bool has_passed() const { return sum_of_lanes(sums_[0] + sums_[1] + sums_[2] + sums_[3]) == 0; }

 private:
  Line<4> sums_{};
};

template <size_t kSide, Line<6> (*kTransform)(const Line<kSide>&)>
[[gnu::flatten]] void from_pixels(PointMatrices to, const Patch& patch, int64_t channels) {
  static float zeros[kMostChannelsAtOnce];
  const Pixels<kSide> pixels(patch, zeros);
  const int64_t to_next_tile = kTileSide * patch.pixel_pitch;
  for_each_vector(channels, [&](int64_t first, int64_t count) {
    float* cursor = to.data + first / kPanelWidth * to.panel_pitch + first % kPanelWidth;
    both_ways<kSide, 6, kTransform>(
        [&](int64_t row, int64_t column) {
          const float* from = pixels.at[row][column] + first;
          if (column + kTileSide >= static_cast<int64_t>(kSide))
            __builtin_prefetch(from + to_next_tile);
          return load(from, count);
        },
        point_writer<true>(cursor, to.point_pitch));
  });
}

[[gnu::flatten]] bool to_outputs(const Patch& tile, const float* from, int64_t point_pitch,
                                 int64_t row_pitch, const float* bias, int64_t channels) {
  float discarded[kMostChannelsAtOnce];
  const Pixels<4> pixels(tile, discarded);
  const int64_t to_next_tile = kTileSide * tile.pixel_pitch;
  FiniteCheck check;
  for_each_vector(channels, [&](int64_t first, int64_t count) {
    const Vector addend = bias == nullptr ? Vector{} : load(bias + first, count);
    both_ways<6, 4, output_line>(
        [&](int64_t row, int64_t column) {
          const float* point = from + (row * kPatchSide + column) * point_pitch + first;
          __builtin_prefetch(point + row_pitch);
          return load(point, count);
        },
        [&](int64_t row, int64_t column, Vector value) {
          check.add(column, value);
          __builtin_prefetch(pixels.at[row][column] + first + to_next_tile, 1);
          store(pixels.at[row][column] + first, value + addend, count);
        });
  });
  return check.has_passed();
}

[[gnu::flatten]] void from_filters(PointMatrices to, const float* filters, int64_t rows,
                                   int64_t columns, bool flips) {
  const int64_t step = flips ? -kPanelWidth : kPanelWidth;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t first = 0; first < columns; first += kWidth) {
      const float* filter = filters + (i * 9 + (flips ? 8 : 0)) * kPanelWidth + first;
      float* cursor = to.data + i * kPanelWidth + first;
      both_ways<3, 6, filter_line>(
          [&](int64_t row, int64_t column) { return load(filter + (row * 3 + column) * step); },
          point_writer<false>(cursor, to.point_pitch));
    }
  }
}

[[gnu::flatten]] bool to_filters(float* filters, const float* from, int64_t point_pitch,
                                 int64_t row_pitch, int64_t rows, int64_t columns) {
  FiniteCheck check;
  for (int64_t i = 0; i < rows; ++i) {
    for_each_vector(columns, [&](int64_t first, int64_t count) {
      const float* points = from + i * row_pitch + first;
      both_ways<6, 3, filter_gradient_line>(
          [&](int64_t row, int64_t column) {
            return load(points + (row * kPatchSide + column) * point_pitch, count);
          },
          [&](int64_t row, int64_t column, Vector value) {
            check.add(column, value);
            store(filters + (i * 9 + row * 3 + column) * kPanelWidth + first, value);
          });
    });
  }
  return check.has_passed();
}

}  // namespace

constinit const WinogradKernels kWinogradKernels = {from_pixels<6, input_line>,
                                                    from_pixels<4, cotangent_line>, to_outputs,
                                                    from_filters, to_filters};

}  // namespace mindcore::cpu::MC_ISA
