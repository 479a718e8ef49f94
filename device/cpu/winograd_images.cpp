// Winograd's conv, and conv_grad_input, which convolves with the filters flipped and transposed.
#include <atomic>

#include "device/cpu/threads.h"
#include "device/cpu/winograd.h"

namespace mindcore::cpu::winograd {
namespace {

class ImageWinograd {
 public:
  explicit ImageWinograd(const Node& node)
      : flips_(node.op == "conv_grad_input"),
        has_bias_(node.inputs.size() == 3),
        in_(node.inputs[0].shape, node.outputs[0].shape, margins(node)),
        out_(node.outputs[0].shape, node.outputs[0].shape),
        tiles_(count_squares(node.outputs[0].shape)),
        shares_tiles_(tiles_ < out_.channels() && has_enough_columns(out_.channels(), threads_)) {
    const int64_t in = in_.channels();
    const int64_t out = out_.channels();
    filter_rows_ = offsets({{in, flips_ ? out * kTaps : kTaps}, {kTaps, 1}});
    filter_columns_ = offsets({{out, flips_ ? kTaps : in * kTaps}});
    WorkspaceLayout shared;
    WorkspaceLayout own;
    if (shares_tiles_) {
      tile_block_ = tiles_;
      column_block_ = kColumnsPerThread;
      depth_block_ = even_block(in, kDepthOfOwnFilters, std::max(panel_width(), kFiltersAtOnce));
      patches_ = Stack(shared, Form::kDenseRows, tiles_, in);
      filters_ = Stack(own, Form::kPanels, depth_block_, column_block_);
    } else {
      tile_block_ = even_block(ceil_div(tiles_, threads_), kOwnTiles, kTileRows);
      column_block_ = even_block(out, kColumnsOfOwnTiles, panel_width());
      depth_block_ = even_block(in, kMostDepth, panel_width());
      patches_ = Stack(own, Form::kDenseRows, tile_block_, in);
      filters_ = Stack(shared, Form::kPanels, in, out);
    }
    sums_ = Stack(own, Form::kDenseRows, tile_block_, column_block_);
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
      std::byte* own =
          own_scratch(own_bytes_, workspace + shared_bytes_ + share.thread * own_bytes_);
      if (!(shares_tiles_ ? run_by_columns(call, share, own) : run_by_tiles(call, share, own)))
        is_finite = false;
    });
    return is_finite;
  }

 private:
  static constexpr int64_t kOwnTiles = 48;
  static constexpr int64_t kColumnsOfOwnTiles = 64;
  static constexpr int64_t kDepthOfOwnFilters = 64;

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

  Lookahead filters_after(const Call& call, int64_t k, int64_t column, int64_t tiles) const {
    if ((k += depth_block_) >= in_.channels()) k = 0, column += column_block_;
    if (column >= out_.channels()) return {};
    const float* first = call.weight + filter_rows_[k * kTaps] + filter_columns_[column];
    return flips_ ? look_ahead(first, depth_block_, out_.channels() * kTaps, column_block_ * kTaps,
                               tiles)
                  : look_ahead(first, column_block_, in_.channels() * kTaps, depth_block_ * kTaps,
                               tiles);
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
      const PointMatrices patches = patches_.in(shares_tiles_ ? call.shared : own, 0, k);
      const int64_t tiles = kPoints * count_tiles(count, columns);
      multiply_points(
          {.rows = count,
           .columns = columns,
           .depth = depth,
           .a = {patches.data, patches_.row_offsets.data(), patches_.column_offsets.data()},
           .c = sums_.in(own).data,
           .accumulates = k > 0,
           .a_step = 1},
          patches.point_pitch,
          shares_tiles_ ? filters_.in(own) : filters_.in(call.shared, k, column), sums_,
          shares_tiles_ ? filters_after(call, k, column, tiles) : Lookahead{});
    }
    bool is_finite = true;
    for (int64_t i = 0; i < count; ++i) {
      is_finite &= winograd_kernels().to_outputs(
          out_.at(call.out + column, first + i), sums_.in(own).data + sums_.row_offsets[i],
          sums_.point_pitch, sums_.row_pitch, call.bias == nullptr ? nullptr : call.bias + column,
          columns);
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
  Stack sums_;
  int64_t packed_at_;
  int64_t shared_bytes_;
  int64_t own_bytes_;
};

}  // namespace

Kernel make_image_kernel(const Node& node) { return guarded_kernel<ImageWinograd>(node); }

}  // namespace mindcore::cpu::winograd
