// Convolution with 3 x 3 filters in a quarter of the multiplications. Tiles and filters are both
// transformed, so that each of 36 points is one matrix product.
//
// The transforms are up to four times the size of the tensors. So only the smaller is stored whole,
// and each thread makes the rest in blocks that it uses while they are in its cache.
#include "device/cpu/simd/winograd.h"

#include <algorithm>
#include <atomic>
#include <memory>

#include "device/cpu/blocked_product.h"
#include "device/cpu/images.h"
#include "device/cpu/simd/tiles.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

using Unknown = Convolution::Unknown;
constexpr int64_t kTaps = 9;

int64_t tune(const char* name, int64_t usual) {
  const char* s = getenv(name);
  return s ? atoi(s) : usual;
}

int64_t panel_width() { return tile_kernels().panel_width; }

// Blocks of nearly equal size, at most `most`, in multiples of `unit`.
int64_t even_block(int64_t size, int64_t most, int64_t unit) {
  const int64_t units = ceil_div(size, unit);
  return ceil_div(units, ceil_div(units, std::max<int64_t>(most / unit, 1))) * unit;
}

Sizes offsets(const Walk& walk) {
  Sizes table(walk.size());
  walk.tabulate(table.data(), 0, walk.size());
  return table;
}

int64_t count_tiles(const Sizes& shape) {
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

// A piece of the workspace with a matrix for each point, in panels.
struct Stack {
  Stack() = default;
  Stack(WorkspaceLayout& layout, int64_t rows, int64_t columns)
      : panel_pitch(uncolliding_pitch(rows * panel_width())),
        point_pitch(uncolliding_pitch(ceil_div(columns, panel_width()) * panel_pitch)),
        offset(layout.reserve(kPoints * point_pitch * mc_item_size(MC_FLOAT32))),
        row_offsets(offsets({{rows, panel_width()}})),
        column_offsets(
            offsets({{ceil_div(columns, panel_width()), panel_pitch}, {panel_width(), 1}})) {}

  // From this row and column on. The column starts a panel.
  PointMatrices in(std::byte* workspace, int64_t row = 0, int64_t column = 0) const {
    return {
        reinterpret_cast<float*>(workspace + offset) + row_offsets[row] + column_offsets[column],
        point_pitch, panel_pitch};
  }

  int64_t panel_pitch = 0;
  int64_t point_pitch = 0;
  int64_t offset = 0;
  Sizes row_offsets;
  Sizes column_offsets;
};

// The same for results, whose rows are dense.
struct Sums {
  Sums() = default;
  Sums(WorkspaceLayout& layout, int64_t rows, int64_t columns)
      : row_pitch(columns),
        point_pitch(uncolliding_pitch(rows * columns)),
        offset(layout.reserve(kPoints * point_pitch * mc_item_size(MC_FLOAT32))),
        row_offsets(offsets({{rows, row_pitch}})) {}

  float* in(std::byte* workspace) const { return reinterpret_cast<float*>(workspace + offset); }

  int64_t row_pitch = 0;
  int64_t point_pitch = 0;
  int64_t offset = 0;
  Sizes row_offsets;
};

// `product` describes the first point.
void multiply_points(BlockProduct product, int64_t a_pitch, PointMatrices b, int64_t c_pitch) {
  product.b = {b.data, b.panel_pitch};
  for (int64_t point = 0; point < kPoints; ++point) {
    tile_kernels().multiply(product);
    product.a.data += a_pitch;
    product.b.data += b.point_pitch;
    product.c += c_pitch;
  }
}

using TileTransform = decltype(WinogradKernels::from_inputs);

void transform_tiles(TileTransform transform, PointMatrices to, const Squares& squares,
                     float* image, int64_t first, int64_t count, int64_t channels) {
  for (int64_t i = 0; i < count; ++i, to.data += panel_width())
    transform(to, squares.at(image, first + i), channels);
}

// conv, and conv_grad_input, which is a convolution with the filters flipped and transposed.
class ImageWinograd {
 public:
  ImageWinograd(const Node& node, const Convolution& conv)
      : flips_(conv.unknown == Unknown::kInput),
        has_bias_(conv.has_bias()),
        in_(node.inputs[0].shape, node.outputs[0].shape, margins(node)),
        out_(node.outputs[0].shape, node.outputs[0].shape),
        tiles_(count_tiles(node.outputs[0].shape)),
        shares_tiles_(tiles_ < out_.channels() * tune("W_SHARE", 1) &&
                      out_.channels() >= 2 * threads_ * panel_width()) {
    const int64_t in = in_.channels();
    const int64_t out = out_.channels();
    filter_rows_ = offsets({{in, flips_ ? out * kTaps : kTaps}, {kTaps, 1}});
    filter_columns_ = offsets({{out, flips_ ? kTaps : in * kTaps}});
    WorkspaceLayout shared;
    WorkspaceLayout own;
    if (shares_tiles_) {
      tile_block_ = tiles_;
      column_block_ = tune("W_BN", 1) * panel_width();
      depth_block_ = even_block(in, tune("W_BK", 64), std::max(panel_width(), kFiltersAtOnce));
      patches_ = Stack(shared, tiles_, in);
      filters_ = Stack(own, depth_block_, column_block_);
    } else {
      tile_block_ = even_block(ceil_div(tiles_, threads_), tune("W_AT", 24), kTileRows);
      column_block_ = even_block(out, tune("W_AN", 64), panel_width());
      depth_block_ = even_block(in, 256, panel_width());
      patches_ = Stack(own, tile_block_, in);
      filters_ = Stack(shared, in, out);
    }
    sums_ = Sums(own, tile_block_, column_block_);
    packed_at_ = own.reserve(kFiltersAtOnce * kTaps * panel_width() * mc_item_size(MC_FLOAT32));
    shared_bytes_ = shared.size();
    own_bytes_ = own.size();
  }

  int64_t workspace_bytes() const { return shared_bytes_ + threads_ * own_bytes_; }

  bool operator()(void* const* operands, std::byte* workspace) const {
    const Call call{static_cast<float*>(operands[0]), static_cast<float*>(operands[1]),
                    static_cast<float*>(has_bias_ ? operands[2] : nullptr),
                    static_cast<float*>(operands[has_bias_ ? 3 : 2]), workspace};
    std::atomic<bool> is_finite = true;
    run_on_pool(threads_ > 1, [&](Share share) {
      std::byte* own = workspace + shared_bytes_ + share.thread * own_bytes_;
      if (!(shares_tiles_ ? run_by_columns(call, share, own) : run_by_tiles(call, share, own)))
        is_finite = false;
    });
    return is_finite;
  }

 private:
  static constexpr int64_t kFiltersAtOnce = 16;

  struct Call {
    float* in;
    const float* weight;
    const float* bias;
    float* out;
    std::byte* shared;
  };

  Sizes margins(const Node& node) const {
    const Sizes& before = node.integers("pad_before");
    return flips_ ? Sizes{2 - before[0], 2 - before[1]} : before;
  }

  bool run_by_columns(const Call& call, Share share, std::byte* own) const {
    if (const int64_t first = share.first(tiles_); first < tiles_) {
      transform_tiles(winograd_kernels().from_inputs, patches_.in(call.shared, first), in_, call.in,
                      first, share.last(tiles_) - first, in_.channels());
    }
    share.wait_for_all();
    bool is_finite = true;
    const int64_t blocks = ceil_div(out_.channels(), column_block_);
    for (int64_t block = share.first(blocks); block < share.last(blocks); ++block)
      is_finite &= run_block(call, own, 0, tiles_, block * column_block_);
    return is_finite;
  }

  bool run_by_tiles(const Call& call, Share share, std::byte* own) const {
    const int64_t rows = ceil_div(in_.channels(), kFiltersAtOnce);
    const int64_t pieces = rows * ceil_div(out_.channels(), panel_width());
    for (int64_t piece = share.first(pieces); piece < share.last(pieces); ++piece) {
      const int64_t row = piece % rows * kFiltersAtOnce;
      const int64_t column = piece / rows * panel_width();
      transform_filters(filters_.in(call.shared, row, column), call, own, row, column);
    }
    share.wait_for_all();
    bool is_finite = true;
    for (int64_t first = share.first(tiles_); first < share.last(tiles_); first += tile_block_) {
      const int64_t count = std::min(tile_block_, share.last(tiles_) - first);
      transform_tiles(winograd_kernels().from_inputs, patches_.in(own), in_, call.in, first, count,
                      in_.channels());
      for (int64_t column = 0; column < out_.channels(); column += column_block_)
        is_finite &= run_block(call, own, first, count, column);
    }
    return is_finite;
  }

  // Up to kFiltersAtOnce rows of one panel.
  void transform_filters(PointMatrices to, const Call& call, std::byte* own, int64_t row,
                         int64_t column) const {
    auto* packed = reinterpret_cast<float*>(own + packed_at_);
    const int64_t rows = std::min(kFiltersAtOnce, in_.channels() - row);
    const int64_t columns = std::min(panel_width(), out_.channels() - column);
    tile_kernels().pack_panels({packed, 0},
                               {call.weight, &filter_rows_[row * kTaps], &filter_columns_[column]},
                               rows * kTaps, columns);
    winograd_kernels().from_filters(to, packed, rows, columns, flips_);
  }

  bool run_block(const Call& call, std::byte* own, int64_t first, int64_t count,
                 int64_t column) const {
    const int64_t columns = std::min(column_block_, out_.channels() - column);
    for (int64_t k = 0; k < in_.channels(); k += depth_block_) {
      const int64_t depth = std::min(depth_block_, in_.channels() - k);
      for (int64_t j = 0; shares_tiles_ && j < columns; j += panel_width()) {
        for (int64_t i = 0; i < depth; i += kFiltersAtOnce)
          transform_filters(filters_.in(own, i, j), call, own, k + i, column + j);
      }
      const float* patches = patches_.in(shares_tiles_ ? call.shared : own, 0, k).data;
      multiply_points({.rows = count,
                       .columns = columns,
                       .depth = depth,
                       .a = {patches, patches_.row_offsets.data(), patches_.column_offsets.data()},
                       .c = sums_.in(own),
                       .c_rows = sums_.row_offsets.data(),
                       .accumulates = k > 0},
                      patches_.point_pitch,
                      shares_tiles_ ? filters_.in(own) : filters_.in(call.shared, k, column),
                      sums_.point_pitch);
    }
    bool is_finite = true;
    for (int64_t i = 0; i < count; ++i) {
      is_finite &= winograd_kernels().to_outputs(
          out_.at(call.out + column, first + i), sums_.in(own) + sums_.row_offsets[i],
          sums_.point_pitch, call.bias == nullptr ? nullptr : call.bias + column, columns);
    }
    return is_finite;
  }

  int64_t threads_ = thread_count();
  bool flips_;
  bool has_bias_;
  Squares in_;
  Squares out_;
  int64_t tiles_;
  bool shares_tiles_;  // or else the filters
  Sizes filter_rows_;
  Sizes filter_columns_;
  int64_t tile_block_;
  int64_t column_block_;
  int64_t depth_block_;
  Stack patches_;
  Stack filters_;
  Sums sums_;
  int64_t packed_at_;
  int64_t shared_bytes_;
  int64_t own_bytes_;
};

// conv_grad_weight. Its sums, of input by output channels, run over the tiles.
class WeightWinograd {
 public:
  WeightWinograd(const Node& node, const Convolution& /*conv*/)
      : x_(node.inputs[0].shape, node.inputs[1].shape, node.integers("pad_before")),
        y_(node.inputs[1].shape, node.inputs[1].shape),
        tiles_(count_tiles(node.inputs[1].shape)),
        shares_tiles_(tiles_ < y_.channels() * threads_ * tune("G_SHARE", 1) &&
                      y_.channels() >= threads_ * panel_width()) {
    WorkspaceLayout shared;
    WorkspaceLayout own;
    if (shares_tiles_) {
      tile_block_ = even_block(tiles_, 256, 1);
      column_block_ = tune("G_BN", 1) * panel_width();
      row_block_ = tune("G_BM", 48);
      patches_ = Stack(shared, tiles_, x_.channels());
      cotangents_ = Stack(own, tiles_, column_block_);
    } else {
      tile_block_ = even_block(ceil_div(tiles_, threads_), tune("G_AT", 48), 1);
      column_block_ = ceil_div(y_.channels(), panel_width()) * panel_width();
      row_block_ = x_.channels();
      patches_ = Stack(own, tile_block_, x_.channels());
      cotangents_ = Stack(own, tile_block_, y_.channels());
    }
    sums_ = Sums(own, row_block_, column_block_);
    packed_at_ = own.reserve(kFiltersAtOnce * kTaps * panel_width() * mc_item_size(MC_FLOAT32));
    shared_bytes_ = shared.size();
    own_bytes_ = own.size();
  }

  int64_t workspace_bytes() const { return shared_bytes_ + threads_ * own_bytes_; }

  bool operator()(void* const* operands, std::byte* workspace) const {
    const Call call{static_cast<float*>(operands[0]), static_cast<float*>(operands[1]),
                    static_cast<float*>(operands[2]), workspace};
    std::atomic<bool> is_finite = true;
    run_on_pool(threads_ > 1, [&](Share share) {
      if (!(shares_tiles_ ? run_by_columns(call, share) : run_by_tiles(call, share)))
        is_finite = false;
    });
    return is_finite;
  }

 private:
  static constexpr int64_t kFiltersAtOnce = 16;

  struct Call {
    float* x;
    float* y;
    float* weight;
    std::byte* shared;
  };

  std::byte* own_part(const Call& call, int64_t thread) const {
    return call.shared + shared_bytes_ + thread * own_bytes_;
  }

  bool run_by_columns(const Call& call, Share share) const {
    std::byte* own = own_part(call, share.thread);
    if (const int64_t first = share.first(tiles_); first < tiles_) {
      transform_tiles(winograd_kernels().from_inputs, patches_.in(call.shared, first), x_, call.x,
                      first, share.last(tiles_) - first, x_.channels());
    }
    share.wait_for_all();
    bool is_finite = true;
    const int64_t blocks = ceil_div(y_.channels(), column_block_);
    for (int64_t block = share.first(blocks); block < share.last(blocks); ++block) {
      const int64_t column = block * column_block_;
      const int64_t columns = std::min(column_block_, y_.channels() - column);
      transform_tiles(winograd_kernels().from_cotangents, cotangents_.in(own), y_, call.y + column,
                      0, tiles_, columns);
      for (int64_t row = 0; row < x_.channels(); row += row_block_) {
        const int64_t rows = std::min(row_block_, x_.channels() - row);
        for (int64_t tile = 0; tile < tiles_; tile += tile_block_) {
          multiply(patches_.in(call.shared, tile).data, row, cotangents_.in(own, tile), own,
                   {.rows = rows,
                    .columns = columns,
                    .depth = std::min(tile_block_, tiles_ - tile),
                    .accumulates = tile > 0});
        }
        for (int64_t j = 0; j < columns; j += panel_width()) {
          is_finite &= write_filters(call, own, sums_.in(own) + j, row, rows, column + j);
        }
      }
    }
    return is_finite;
  }

  bool run_by_tiles(const Call& call, Share share) const {
    std::byte* own = own_part(call, share.thread);
    const int64_t start = share.first(tiles_);
    if (start == share.last(tiles_)) std::fill_n(sums_.in(own), kPoints * sums_.point_pitch, 0);
    for (int64_t first = start; first < share.last(tiles_); first += tile_block_) {
      const int64_t count = std::min(tile_block_, share.last(tiles_) - first);
      transform_tiles(winograd_kernels().from_inputs, patches_.in(own), x_, call.x, first, count,
                      x_.channels());
      transform_tiles(winograd_kernels().from_cotangents, cotangents_.in(own), y_, call.y, first,
                      count, y_.channels());
      multiply(patches_.in(own).data, 0, cotangents_.in(own), own,
               {.rows = x_.channels(),
                .columns = y_.channels(),
                .depth = count,
                .accumulates = first > start});
    }
    share.wait_for_all();

    const int64_t row = share.first(x_.channels());
    const int64_t rows = share.last(x_.channels()) - row;
    const auto sums_of = [&](int64_t thread) {
      return sums_.in(own_part(call, thread)) + row * sums_.row_pitch;
    };
    for (int64_t thread = 1; thread < share.threads; ++thread) {
      for (int64_t point = 0; point < kPoints; ++point) {
        float* total = sums_of(0) + point * sums_.point_pitch;
        const float* part = sums_of(thread) + point * sums_.point_pitch;
#pragma omp simd
        for (int64_t i = 0; i < rows * sums_.row_pitch; ++i) total[i] += part[i];
      }
    }
    bool is_finite = true;
    for (int64_t column = 0; column < y_.channels(); column += panel_width())
      is_finite &= write_filters(call, own, sums_of(0) + column, row, rows, column);
    return is_finite;
  }

  // `product` has the sizes.
  void multiply(const float* patches, int64_t row, PointMatrices cotangents, std::byte* own,
                BlockProduct product) const {
    product.a = {patches, &patches_.column_offsets[row], patches_.row_offsets.data()};
    product.c = sums_.in(own);
    product.c_rows = sums_.row_offsets.data();
    multiply_points(product, patches_.point_pitch, cotangents, sums_.point_pitch);
  }

  // Of one panel.
  bool write_filters(const Call& call, std::byte* own, const float* sums, int64_t row, int64_t rows,
                     int64_t column) const {
    auto* packed = reinterpret_cast<float*>(own + packed_at_);
    const int64_t columns = std::min(panel_width(), y_.channels() - column);
    const int64_t pitch = x_.channels() * kTaps;
    bool is_finite = true;
    for (int64_t i = 0; i < rows; i += kFiltersAtOnce) {
      const int64_t count = std::min(kFiltersAtOnce, rows - i);
      is_finite &= winograd_kernels().to_filters(
          packed, sums + i * sums_.row_pitch, sums_.point_pitch, sums_.row_pitch, count, columns);
      tile_kernels().transpose(call.weight + column * pitch + (row + i) * kTaps, pitch, packed,
                               panel_width(), count * kTaps, columns);
    }
    return is_finite;
  }

  int64_t threads_ = thread_count();
  Squares x_;
  Squares y_;
  int64_t tiles_;
  bool shares_tiles_;  // or else each thread has all the sums of its own tiles
  int64_t tile_block_;
  int64_t column_block_;
  int64_t row_block_;
  Stack patches_;
  Stack cotangents_;
  Sums sums_;
  int64_t packed_at_;
  int64_t shared_bytes_;
  int64_t own_bytes_;
};

// The transforms would spread an infinity or a NaN over a tile, so such a call is done again.
template <typename Winograd>
Kernel winograd_kernel(const Node& node) {
  const auto winograd = std::make_shared<const Winograd>(node, Convolution(node));
  const Kernel direct = make_direct_conv(node);
  return {[=](void* const* operands, std::byte* workspace) {
            if (!(*winograd)(operands, workspace)) direct.run(operands, workspace);
          },
          std::max(winograd->workspace_bytes(), direct.workspace_bytes)};
}

}  // namespace

bool suits_winograd(const Node& node) {
  const Convolution conv(node);
  const Sizes& weight = conv.operands[conv.weight].shape;
  const Sizes ones = {1, 1};
  return node.integers("stride") == ones && node.integers("dilation") == ones && conv.groups == 1 &&
         weight[2] == 3 && weight[3] == 3 &&
         std::max(weight[0], weight[1]) <= kMostChannelsAtOnce && suits_direct_conv(node);
}

// By a rough count of cycles.
bool winograd_usually_wins(const Node& node) {
  constexpr double kTransform = 110;  // of one vector of channels
  constexpr double kStart = 50'000;
  const Convolution conv(node);
  const Sizes& y = conv.operands[conv.y].shape;
  const auto vectors = [](int64_t channels) {
    return static_cast<double>(ceil_div(channels, panel_width() / 2));
  };
  const int64_t in = conv.operands[conv.x].shape[1];
  const double pairs = static_cast<double>(in) * vectors(y[1]);
  const auto tiles = static_cast<double>(count_tiles(y));
  const double direct = pairs * kTaps * (static_cast<double>(y[0] * plane_size(y)) / 2 + 4);
  return pairs * (kPoints * 0.6 * std::max(tiles, 4.0) + kTransform) +
             tiles * (vectors(in) + vectors(y[1])) * kTransform + kStart <
         direct;
}

Kernel make_winograd_conv(const Node& node) {
  return make_staged(without_blocks(node), with_channels_last(node),
                     node.op == "conv_grad_weight" ? winograd_kernel<WeightWinograd>
                                                   : winograd_kernel<ImageWinograd>);
}

}  // namespace mindcore::cpu
