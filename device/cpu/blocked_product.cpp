// A block of b is packed into the second-level cache, and all the rows of a go past it. Threads
// share nothing, so only a product that is cut along its depth needs a barrier.
#include "device/cpu/blocked_product.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "device/cpu/simd/tiles.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

constexpr int64_t kRowsPerBlock = 8 * kTileRows;
constexpr int64_t kMostColumns = 1024;
constexpr int64_t kMostDepth = 384;
constexpr auto kFloatBytes = static_cast<int64_t>(sizeof(float));
// Of multiply-adds, counting those of idle lanes. With fewer, a thread is not worth waking.
constexpr double kLeastWorkPerThread = 1 << 16;

int64_t floats_in_half_the_cache() {
  static const int64_t bytes = std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10);
  return bytes / 2 / kFloatBytes;
}

}  // namespace

Walk::Walk(std::initializer_list<Axis> axes) {
  for (const Axis axis : axes) append(axis);
}

Walk::Walk(const Operand& operand, int64_t first, int64_t last) {
  for (int64_t axis = first; axis < last; ++axis)
    append({operand.shape[axis], operand.strides[axis]});
}

void Walk::append(Axis axis) {
  if (axis.extent == 1) return;
  if (axes_.empty() || axes_.back().stride != axis.extent * axis.stride)
    return axes_.push_back(axis);
  axes_.back() = {axes_.back().extent * axis.extent, axis.stride};
}

Walk Walk::then(const Walk& inner) const {
  Walk joined = *this;
  for (const Axis axis : inner.axes_) joined.append(axis);
  return joined;
}

int64_t Walk::size() const {
  int64_t size = 1;
  for (const Axis axis : axes_) size *= axis.extent;
  return size;
}

int64_t Walk::offset(int64_t position) const {
  int64_t offset = 0;
  for (auto axis = axes_.rbegin(); position > 0; position /= axis++->extent)
    offset += position % axis->extent * axis->stride;
  return offset;
}

void Walk::tabulate(int64_t* offsets, int64_t first, int64_t count) const {
  const auto [extent, stride] = innermost();
  // The axis around the innermost is followed too, which spares short runs their divisions.
  const Axis outer = is_even() ? Axis{1, 0} : axes_[axes_.size() - 2];
  int64_t inner_index = first % extent;
  int64_t outer_index = first / extent % outer.extent;
  int64_t start = offset(first - inner_index);
  for (int64_t done = 0;; inner_index = 0) {
    const int64_t run = std::min(extent - inner_index, count - done);
    for (int64_t i = 0; i < run; ++i) offsets[done + i] = start + (inner_index + i) * stride;
    if ((done += run) == count) return;
    if (++outer_index == outer.extent) outer_index = 0;
    start = outer_index == 0 ? offset(first + done) : start + outer.stride;
  }
}

int64_t BlockedProduct::Cut::start(int64_t part) const {
  return std::min(size, ceil_div(size, unit) * part / parts * unit);
}

int64_t BlockedProduct::Cut::largest_part() const {
  return std::min(size, ceil_div(ceil_div(size, unit), parts) * unit);
}

void BlockedProduct::Cut::choose_block(int64_t most) {
  const int64_t units = ceil_div(largest_part(), unit);
  block = ceil_div(units, ceil_div(units, std::max<int64_t>(most / unit, 1))) * unit;
}

BlockedProduct::BlockedProduct(ProductShape shape)
    : shape_(std::move(shape)),
      rows_{shape_.a.rows.size(), shape_.overlapping_rows > 0 ? shape_.overlapping_rows : 2},
      columns_{shape_.b.columns.size(), tile_kernels().panel_width},
      depth_{shape_.a.columns.size(), 8} {
  const double work = static_cast<double>(shape_.c.batches.size() * shape_.c.passes.size()) *
                      static_cast<double>(rows_.size + kTileRows) *
                      static_cast<double>(std::max(columns_.size, columns_.unit)) *
                      static_cast<double>(depth_.size + 8);
  share_out(
      static_cast<int64_t>(std::clamp<double>(work / kLeastWorkPerThread, 1, thread_count())));
  depth_.choose_block(kMostDepth);
  columns_.choose_block(std::min(kMostColumns, floats_in_half_the_cache() / depth_.block));
  // Columns that are a cache line or more apart would not stay in the cache from panel to panel.
  packs_a_ = shape_.a.rows.innermost().stride == 1 && shape_.a.columns.innermost().stride > 16 &&
             columns_.block > 2 * columns_.unit;

  panel_pitch_ = uncolliding_pitch(depth_.block * columns_.unit);
  WorkspaceLayout layout;
  packed_b_at_ = layout.reserve(columns_.block / columns_.unit * panel_pitch_ * kFloatBytes);
  packed_a_at_ = layout.reserve(packs_a_ ? kRowsPerBlock * depth_.block * kFloatBytes : 0);
  partial_at_ = layout.reserve(
      depth_.parts > 1 ? rows_.largest_part() * columns_.largest_part() * kFloatBytes : 0);
  bytes_per_thread_ = layout.size();
}

// Tries each grid of threads against a rough count of cycles.
void BlockedProduct::share_out(int64_t threads) {
  const int64_t batches = shape_.c.batches.size();
  const int64_t team = batches >= 4 * threads ? 1 : threads / std::gcd(batches, threads);
  const bool may_cut_depth = batches == 1 && shape_.overlapping_rows == 0;
  double least = std::numeric_limits<double>::infinity();
  std::array cuts = {rows_, columns_, depth_};
  auto& [rows, columns, depth] = cuts;
  const auto most_parts = [](const Cut& cut, int64_t most) {
    return std::min(most, ceil_div(cut.size, cut.unit));
  };
  for (depth.parts = 1; depth.parts <= most_parts(depth, may_cut_depth ? team : 1); ++depth.parts) {
    const int64_t rest = team / depth.parts;
    for (columns.parts = 1; columns.parts <= most_parts(columns, shape_.columns_overlap ? 1 : rest);
         ++columns.parts) {
      rows.parts = most_parts(rows, rest / columns.parts);
      const auto m = static_cast<double>(rows.largest_part());
      const auto n = static_cast<double>(std::max(columns.largest_part(), columns.unit));
      const auto k = static_cast<double>(depth.largest_part());
      const double cycles = m * n * k / static_cast<double>(columns.unit) + n * k / 2 + m * k / 4 +
                            (depth.parts > 1 ? m * n + 3000 : 0);
      if (cycles >= least) continue;
      least = cycles;
      rows_ = rows, columns_ = columns, depth_ = depth;
    }
  }
  threads_ = std::min(threads, batches * rows_.parts * columns_.parts * depth_.parts);
}

struct BlockedProduct::Task {
  const float* a;
  const float* b;
  float* c;
  const float* bias;
  int64_t row_part;
  int64_t column_part;
  int64_t depth_part;
};

void BlockedProduct::run(const Task& task, std::byte* scratch) const {
  const TileKernels& kernels = tile_kernels();
  // NOLINTBEGIN(*-member-init): they are filled before they are read.
  std::array<int64_t, kRowsPerBlock> a_rows, c_rows, packed_rows;
  std::array<int64_t, kMostDepth> a_columns, b_rows, packed_columns;
  std::array<int64_t, kMostColumns> b_columns;
  // NOLINTEND(*-member-init)
  const Panels panels{reinterpret_cast<float*>(scratch + packed_b_at_), panel_pitch_};
  auto* packed_a = reinterpret_cast<float*>(scratch + packed_a_at_);
  auto* partial = reinterpret_cast<float*>(scratch + partial_at_);
  const int64_t first_row = rows_.start(task.row_part);
  const int64_t last_row = rows_.start(task.row_part + 1);
  const int64_t first_column = columns_.start(task.column_part);
  const int64_t last_column = columns_.start(task.column_part + 1);
  const int64_t first_k = depth_.start(task.depth_part);
  const int64_t last_k = depth_.start(task.depth_part + 1);

  for (int64_t column = first_column; column < last_column; column += columns_.block) {
    const int64_t columns = std::min(columns_.block, last_column - column);
    shape_.b.columns.tabulate(b_columns.data(), column, columns);
    for (int64_t k = first_k; k < last_k; k += depth_.block) {
      const int64_t depth = std::min(depth_.block, last_k - k);
      shape_.b.rows.tabulate(b_rows.data(), k, depth);
      shape_.a.columns.tabulate(a_columns.data(), k, depth);
      kernels.pack_panels(panels, {task.b, b_rows.data(), b_columns.data()}, depth, columns);
      const TabledMatrix in_place{task.a, a_rows.data(), a_columns.data()};
      BlockProduct block{
          .columns = columns,
          .depth = depth,
          .a = in_place,
          .b = panels,
          .c = task.depth_part == 0 ? task.c + column : partial + column - first_column,
          .c_rows = c_rows.data(),
          .accumulates = k > first_k || shape_.overlapping_rows > 0,
          .bias = task.bias != nullptr && k == 0 ? task.bias + column : nullptr};
      if (packs_a_) {
        for (int64_t i = 0; i < kRowsPerBlock; ++i)
          packed_rows[i] = i / kTileRows * kTileRows * depth + i % kTileRows;
        for (int64_t i = 0; i < depth; ++i) packed_columns[i] = i * kTileRows;
        block.a = {packed_a, packed_rows.data(), packed_columns.data()};
      }
      for (int64_t row = first_row; row < last_row; row += block.rows) {
        block.rows = std::min(kRowsPerBlock, last_row - row);
        shape_.a.rows.tabulate(a_rows.data(), row, block.rows);
        if (task.depth_part == 0) {
          shape_.c.rows.tabulate(c_rows.data(), row, block.rows);
        } else {
          for (int64_t i = 0; i < block.rows; ++i)
            c_rows[i] = (row - first_row + i) * (last_column - first_column);
        }
        if (packs_a_) kernels.pack_tile_rows(packed_a, in_place, block.rows, depth);
        kernels.multiply(block);
      }
    }
  }
}

// Where the depth is cut, each task has a piece of the workspace to itself.
void BlockedProduct::add_partial_results(float* c, std::byte* workspace, int64_t first,
                                         int64_t last) const {
  const int64_t grid = rows_.parts * columns_.parts;
  for (int64_t task = grid; task < grid * depth_.parts; ++task) {
    const auto* partial =
        reinterpret_cast<const float*>(workspace + task * bytes_per_thread_ + partial_at_);
    const int64_t top = rows_.start(task % rows_.parts);
    const int64_t bottom = rows_.start(task % rows_.parts + 1);
    const int64_t left = columns_.start(task % grid / rows_.parts);
    const int64_t width = columns_.start(task % grid / rows_.parts + 1) - left;
    for (int64_t row = std::max(first, top); row < std::min(last, bottom); ++row) {
      float* out = c + shape_.c.rows.offset(row) + left;
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) out[i] += partial[(row - top) * width + i];
    }
  }
}

void BlockedProduct::operator()(const float* a, const float* b, float* c, std::byte* workspace,
                                const float* bias, int64_t bias_pitch) const {
  const int64_t grid = rows_.parts * columns_.parts;
  const int64_t per_batch = grid * depth_.parts;
  const int64_t tasks = shape_.c.batches.size() * per_batch;
  run_on_pool(threads_ > 1, [&](Share share) {
    for (int64_t slot = share.first(threads_); slot < share.last(threads_); ++slot) {
      for (int64_t i = tasks * slot / threads_; i < tasks * (slot + 1) / threads_; ++i) {
        const int64_t batch = i / per_batch;
        for (int64_t pass = 0; pass < shape_.c.passes.size(); ++pass) {
          const auto at = [&](const WalkedMatrices& matrices) {
            return matrices.batches.offset(batch) + matrices.passes.offset(pass);
          };
          run({a + shape_.a.batches.offset(batch), b + at(shape_.b), c + at(shape_.c),
               bias == nullptr ? nullptr : bias + batch * bias_pitch, i % rows_.parts,
               i % grid / rows_.parts, i % per_batch / grid},
              workspace + slot * bytes_per_thread_);
        }
      }
    }
    if (depth_.parts == 1) return;
    share.wait_for_all();
    add_partial_results(c, workspace, share.first(rows_.size), share.last(rows_.size));
  });
}

}  // namespace mindcore::cpu
