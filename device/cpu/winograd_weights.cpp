// Winograd's conv_grad_weight. Its sums, of input by output channels, run over the tiles.
#include <atomic>

#include "device/cpu/threads.h"
#include "device/cpu/winograd.h"

namespace mindcore::cpu::winograd {
namespace {

class WeightWinograd {
 public:
  explicit WeightWinograd(const Node& node)
      : x_(node.inputs[0].shape, node.inputs[1].shape, node.integers("pad_before")),
        y_(node.inputs[1].shape, node.inputs[1].shape),
        tiles_(count_squares(node.inputs[1].shape)),
        shares_tiles_(tiles_ < y_.channels() * threads_ &&
                      has_enough_columns(y_.channels(), threads_)) {
    WorkspaceLayout shared;
    WorkspaceLayout own;
    if (shares_tiles_) {
      tile_block_ = even_block(tiles_, kMostDepth, 1);
      column_block_ = kColumnsPerThread;
      row_block_ = kTileRows * panel_width() / 2;
      patches_ = Stack(shared, Form::kPanels, tiles_, x_.channels());
      cotangents_ = Stack(own, Form::kPanels, tiles_, column_block_);
    } else {
      tile_block_ = even_block(ceil_div(tiles_, threads_), kOwnTiles, 1);
      column_block_ = ceil_div(y_.channels(), panel_width()) * panel_width();
      row_block_ = x_.channels();
      patches_ = Stack(own, Form::kPanels, tile_block_, x_.channels());
      cotangents_ = Stack(own, Form::kPanels, tile_block_, y_.channels());
    }
    sums_ = Stack(own, Form::kDenseRows, row_block_, column_block_);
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
  static constexpr int64_t kOwnTiles = 96;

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
    std::byte* own = own_scratch(own_bytes_, own_part(call, share.thread));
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
          multiply(patches_.in(call.shared, tile, row), cotangents_.in(own, tile), own,
                   {.rows = rows,
                    .columns = columns,
                    .depth = std::min(tile_block_, tiles_ - tile),
                    .accumulates = tile > 0},
                   look_ahead(call.weight + (column * x_.channels() + row) * kTaps, columns,
                              x_.channels() * kTaps, rows * kTaps,
                              kPoints * count_tiles(rows, columns)));
        }
        for (int64_t j = 0; j < columns; j += panel_width()) {
          is_finite &= write_filters(call, own, sums_.in(own).data + j, row, rows, column + j);
        }
      }
    }
    return is_finite;
  }

  bool run_by_tiles(const Call& call, Share share) const {
    std::byte* own = own_part(call, share.thread);
    const int64_t start = share.first(tiles_);
    if (start == share.last(tiles_))
      std::fill_n(sums_.in(own).data, kPoints * sums_.point_pitch, 0);
    for (int64_t first = start; first < share.last(tiles_); first += tile_block_) {
      const int64_t count = std::min(tile_block_, share.last(tiles_) - first);
      transform_tiles(winograd_kernels().from_inputs, patches_.in(own), x_, call.x, first, count,
                      x_.channels());
      transform_tiles(winograd_kernels().from_cotangents, cotangents_.in(own), y_, call.y, first,
                      count, y_.channels());
      multiply(patches_.in(own), cotangents_.in(own), own,
               {.rows = x_.channels(),
                .columns = y_.channels(),
                .depth = count,
                .accumulates = first > start});
    }
    share.wait_for_all();

    const int64_t row = share.first(x_.channels());
    const int64_t rows = share.last(x_.channels()) - row;
    const auto sums_of = [&](int64_t thread) {
      return sums_.in(own_part(call, thread)).data + row * sums_.row_pitch;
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
  void multiply(PointMatrices patches, PointMatrices cotangents, std::byte* own,
                BlockProduct product, Lookahead later = {}) const {
    product.a = {patches.data, patches_.column_offsets.data(), patches_.row_offsets.data()};
    product.a_step = panel_width();
    product.c = sums_.in(own).data;
    multiply_points(product, patches.point_pitch, cotangents, sums_, later);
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
  Stack sums_;
  int64_t packed_at_;
  int64_t shared_bytes_;
  int64_t own_bytes_;
};

}  // namespace

Kernel make_weight_kernel(const Node& node) { return guarded_kernel<WeightWinograd>(node); }

}  // namespace mindcore::cpu::winograd
