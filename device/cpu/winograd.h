// Convolution with 3 x 3 filters in a quarter of the multiplications. Tiles and filters are both
// transformed, so that each of 36 points is one matrix product.
//
// The transforms are up to four times the size of the tensors. So only the smaller is stored whole,
// and each thread makes the rest in blocks that it uses while they are in its cache.
#pragma once

#include <algorithm>
#include <memory>

#include "device/cpu/blocked_product.h"
#include "device/cpu/images.h"
#include "device/cpu/simd/tiles.h"
#include "device/cpu/simd/winograd.h"

namespace mindcore::cpu::winograd {

inline constexpr int64_t kTaps = 9;
inline constexpr int64_t kFiltersAtOnce = 16;     // go through the first-level cache
inline constexpr int64_t kColumnsPerThread = 32;  // at a time, where threads share the tiles
inline constexpr int64_t kMostDepth = 256;

inline int64_t panel_width() { return tile_kernels().panel_width; }

// For threads that share the tiles. Wide layers leave some of many threads idle, since the other
// way would take the transform of all filters for each.
inline bool has_enough_columns(int64_t channels, int64_t threads) {
  return channels >= std::min<int64_t>(threads, 8) * kColumnsPerThread;
}

// Blocks of nearly equal size, at most `most`, in multiples of `unit`.
inline int64_t even_block(int64_t size, int64_t most, int64_t unit) {
  const int64_t units = ceil_div(size, unit);
  return ceil_div(units, ceil_div(units, std::max<int64_t>(most / unit, 1))) * unit;
}

inline Sizes offsets(const Walk& walk) {
  Sizes table(walk.size());
  walk.tabulate(table.data(), 0, walk.size());
  return table;
}

inline int64_t count_squares(const Sizes& shape) {
  return shape[0] * ceil_div(shape[2], kTileSide) * ceil_div(shape[3], kTileSide);
}

// The squares of an image that belong to the tiles of an output of the shape `tiled`.
class Squares {
 public:
  Squares(Sizes shape, const Sizes& tiled, Sizes margins = {0, 0})
      : shape_(std::move(shape)),
        margins_(std::move(margins)),
        down_(ceil_div(tiled[2], kTileSide)),
        across_(ceil_div(tiled[3], kTileSide)) {}

  int64_t channels() const { return shape_[1]; }

  Patch at(float* image, int64_t tile) const {
    const int64_t top = tile / across_ % down_ * kTileSide - margins_[0];
    const int64_t left = tile % across_ * kTileSide - margins_[1];
    const int64_t corner = (tile / across_ / down_ * shape_[2] + top) * shape_[3] + left;
    return {image, corner * channels(), shape_[3] * channels(), channels(), -top, shape_[2] - top,
            -left, shape_[3] - left};
  }

 private:
  Sizes shape_;
  Sizes margins_;
  int64_t down_;
  int64_t across_;
};

enum class Form : uint8_t { kPanels, kDenseRows };

// A piece of the workspace with a matrix for each point.
struct Stack {
  Stack() = default;
  Stack(WorkspaceLayout& layout, Form form, int64_t rows, int64_t columns) {
    const int64_t width = panel_width();
    const int64_t panels = ceil_div(columns, width);
    const bool is_dense = form == Form::kDenseRows;
    row_pitch = is_dense ? panels * width : width;
    panel_pitch = is_dense ? width : uncolliding_pitch(rows * width);
    point_pitch = uncolliding_pitch(is_dense ? rows * row_pitch : panels * panel_pitch);
    offset = layout.reserve(kPoints * point_pitch * mc_item_size(MC_FLOAT32));
    row_offsets = offsets({{rows, row_pitch}});
    column_offsets = offsets({{panels, panel_pitch}, {width, 1}});
  }

  // From this row and column on. The column starts a panel.
  PointMatrices in(std::byte* workspace, int64_t row = 0, int64_t column = 0) const {
    auto* data = reinterpret_cast<float*>(workspace + offset);
    return {data + row_offsets[row] + column_offsets[column], point_pitch, panel_pitch, row_pitch};
  }

  int64_t row_pitch = 0;
  int64_t panel_pitch = 0;
  int64_t point_pitch = 0;
  int64_t offset = 0;
  Sizes row_offsets;
  Sizes column_offsets;
};

// `product` describes the first point, but for `b` and the rows of `c`.
inline void multiply_points(BlockProduct product, int64_t a_pitch, PointMatrices b,
                            const Stack& sums, Lookahead lookahead) {
  product.lookaheads = {&lookahead, lookahead.runs > 0 ? 1U : 0U};
  product.b = {b.data, b.panel_pitch};
  product.c_rows = sums.row_offsets.data();
  for (int64_t point = 0; point < kPoints; ++point) {
    tile_kernels().multiply(product);
    product.a.data += a_pitch;
    product.b.data += b.point_pitch;
    product.c += sums.point_pitch;
  }
}

using TileTransform = decltype(WinogradKernels::from_inputs);

inline void transform_tiles(TileTransform transform, PointMatrices to, const Squares& squares,
                            float* image, int64_t first, int64_t count, int64_t channels) {
  for (int64_t i = 0; i < count; ++i, to.data += to.row_pitch)
    transform(to, squares.at(image, first + i), channels);
}

// The transforms would spread an infinity or a NaN over a tile, so such a call is done again.
template <typename Winograd>
Kernel guarded_kernel(const Node& node) {
  const auto winograd = std::make_shared<const Winograd>(node);
  const Kernel direct = make_direct_conv(node);
  return {[=](void* const* operands, std::byte* workspace) {
            if (!(*winograd)(operands, workspace)) direct.run(operands, workspace);
          },
          std::max(winograd->workspace_bytes(), direct.workspace_bytes)};
}

// Both take dense float32 operands, with channels-last images.
Kernel make_image_kernel(const Node& node);
Kernel make_weight_kernel(const Node& node);

}  // namespace mindcore::cpu::winograd
