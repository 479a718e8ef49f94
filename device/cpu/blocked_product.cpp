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
constexpr int64_t kMostRows = kRowsPerBlock + kTileRows;  // The last block takes in a short rest.
constexpr int64_t kMostColumns = 1024;
constexpr int64_t kUsualDepth = 256;
constexpr int64_t kMostDepth = 384;
constexpr auto kFloatBytes = static_cast<int64_t>(sizeof(float));
// Of multiply-adds, counting those of idle lanes. With fewer, a thread is not worth waking.
constexpr double kLeastWorkPerThread = 1 << 16;

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t blocks(int64_t size) const { return ceil_div(count, size); }
  Range block(int64_t index, int64_t size) const {
    return {first + index * size, std::min(size, count - index * size)};
  }
};

int64_t floats_in_half_the_cache() {
  static const int64_t bytes = std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10);
  return bytes / 2 / kFloatBytes;
}

// Only a block that strides describe is looked ahead to.
Lookahead look_ahead_to(const float* data, const WalkedMatrices& matrix, Range rows, Range columns,
                        int64_t tiles) {
  if (!matrix.rows.is_even() || !matrix.columns.is_even()) return {};
  const int64_t down = matrix.rows.innermost().stride;
  const int64_t across = matrix.columns.innermost().stride;
  data += rows.first * down + columns.first * across;
  if (across == 1) return look_ahead(data, rows.count, down, columns.count, tiles);
  if (down == 1) return look_ahead(data, columns.count, across, rows.count, tiles);
  return {};
}

}  // namespace

Lookahead look_ahead(const float* first, int64_t runs, int64_t pitch, int64_t length,
                     int64_t tiles) {
  constexpr int64_t kLine = 16;
  if (pitch == length) length *= std::exchange(runs, 1);
  const auto misalignment = static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) / 4 % kLine);
  length += pitch % kLine == 0 ? misalignment : kLine - 1;
  return {first, runs, pitch, length, ceil_div(runs * ceil_div(length, kLine), tiles)};
}

int64_t count_tiles(int64_t rows, int64_t columns) {
  return ceil_div(rows, kTileRows) * ceil_div(columns, tile_kernels().panel_width);
}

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
  if (is_even()) return position * innermost().stride;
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
  depth_.choose_block(depth_.largest_part() <= kMostDepth ? kMostDepth : kUsualDepth);
  const Walk::Axis across = shape_.a.columns.innermost();
  if (shape_.a.columns.is_even()) a_step_ = across.stride;
  // Few rows are cheap to read again, and small blocks of b are fetched in better time.
  int64_t block_floats = floats_in_half_the_cache();
  if (across.stride <= 16)
    block_floats = std::min(block_floats, std::max<int64_t>(rows_.largest_part(), 128) * 128);
  columns_.choose_block(std::min(kMostColumns, block_floats / depth_.block));
  // Columns that are a cache line or more apart would not stay in the cache from panel to panel.
  packs_a_ = shape_.a.rows.innermost().stride == 1 && across.stride > 16 &&
             columns_.block > 2 * columns_.unit;

  panel_pitch_ = uncolliding_pitch(depth_.block * columns_.unit);
  strip_pitch_ = uncolliding_pitch((depth_.block + 1) * kTileRows);
  WorkspaceLayout layout;
  packed_b_at_ = layout.reserve(columns_.block / columns_.unit * panel_pitch_ * kFloatBytes);
  packed_a_at_ = layout.reserve(packs_a_ ? kMostRows / kTileRows * strip_pitch_ * kFloatBytes : 0);
  partial_at_ = layout.reserve(
      depth_.parts > 1 ? rows_.largest_part() * columns_.largest_part() * kFloatBytes : 0);
  bytes_per_thread_ = layout.size();
}

// Tries each grid of threads against a rough count of cycles.
void BlockedProduct::share_out(int64_t threads) {
  const int64_t batches = shape_.c.batches.size();
  const int64_t team = batches >= 4 * threads ? 1 : threads / std::gcd(batches, threads);
  const bool may_cut_depth = batches == 1 && shape_.overlapping_rows == 0;
  const bool transposes_a = shape_.a.columns.innermost().stride != 1;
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
      // Other kernels cut a tensor along its first axis, so half would lie in other cores' caches.
      const bool cuts_rows_of_b = columns.parts > 1 && shape_.b.columns.innermost().stride == 1;
      const double cycles = m * n * k / static_cast<double>(columns.unit) + n * k / 2 +
                            m * k / (transposes_a ? 2 : 4) + (depth.parts > 1 ? m * n + 3000 : 0) +
                            (cuts_rows_of_b ? n * k / 2 : 0);
      if (cycles >= least) continue;
      least = cycles;
      rows_ = rows, columns_ = columns, depth_ = depth;
    }
  }
  threads_ = std::min(threads, batches * rows_.parts * columns_.parts * depth_.parts);
}

// One part of one pass of one batch.
class BlockedProduct::Task {
 public:
  struct Operands {
    const float* a;
    const float* b;
    float* c;
    const float* bias;
  };

  // NOLINTNEXTLINE(*-member-init): the tables are filled before they are read.
  Task(const BlockedProduct& plan, Operands operands, int64_t part, std::byte* scratch)
      : plan_(plan),
        shape_(plan.shape_),
        operands_(operands),
        scratch_(own_scratch(plan.partial_at_, scratch)),
        partial_(reinterpret_cast<float*>(scratch + plan.partial_at_)),
        rows_(range_of(plan.rows_, part)),
        columns_(range_of(plan.columns_, part / plan.rows_.parts)),
        depth_(range_of(plan.depth_, part / plan.rows_.parts / plan.columns_.parts)),
        row_blocks_(std::max<int64_t>(ceil_div(rows_.count - kTileRows, kRowsPerBlock), 1)) {}

  void run() {
    const int64_t steps = depth_.blocks(plan_.depth_.block);
    const int64_t count = steps * columns_.blocks(plan_.columns_.block);
    const auto block = [&](int64_t i) {
      return Block{depth_.block(i % steps, plan_.depth_.block),
                   columns_.block(i / steps, plan_.columns_.block)};
    };
    for (int64_t i = 0; i < count; ++i) run_block(block(i), block(i + 1));
  }

 private:
  struct Block {  // of b
    Range depth;
    Range columns;
  };

  static Range range_of(const Cut& cut, int64_t part) {
    part %= cut.parts;
    return {cut.start(part), cut.start(part + 1) - cut.start(part)};
  }

  Range rows_of(int64_t index) const {
    Range rows = rows_.block(index, kRowsPerBlock);
    if (index + 1 == row_blocks_) rows.count = rows_.count - index * kRowsPerBlock;
    return rows;
  }

  float* piece(int64_t offset) const { return reinterpret_cast<float*>(scratch_ + offset); }

  void run_block(Block block, Block next) {
    const auto [depth, columns] = block;
    shape_.b.columns.tabulate(b_columns_.data(), columns.first, columns.count);
    shape_.b.rows.tabulate(b_rows_.data(), depth.first, depth.count);
    shape_.a.columns.tabulate(a_columns_.data(), depth.first, depth.count);
    const Panels panels{piece(plan_.packed_b_at_), plan_.panel_pitch_};
    tile_kernels().pack_panels(panels, {operands_.b, b_rows_.data(), b_columns_.data()},
                               depth.count, columns.count);

    const bool is_partial = depth_.first > 0;
    const TabledMatrix in_place{operands_.a, a_rows_.data(), a_columns_.data()};
    std::array<Lookahead, 2> lookaheads;
    BlockProduct product{
        .columns = columns.count,
        .depth = depth.count,
        .a = plan_.packs_a_ ? tabulate_packed_a(depth.count) : in_place,
        .b = panels,
        .c = (is_partial ? partial_ - columns_.first : operands_.c) + columns.first,
        .c_rows = c_rows_.data(),
        .accumulates = depth.first > depth_.first || shape_.overlapping_rows > 0,
        .bias = operands_.bias != nullptr && depth.first == 0 ? operands_.bias + columns.first
                                                              : nullptr,
        .a_step = plan_.packs_a_ ? kTileRows : plan_.a_step_,
        .lookaheads = lookaheads};
    if (next.columns.count > 0) {
      lookaheads[1] = look_ahead_to(operands_.b, shape_.b, next.depth, next.columns,
                                    count_tiles(rows_.count, columns.count));
    }
    for (int64_t index = 0; index < row_blocks_; ++index) {
      const Range rows = rows_of(index);
      product.rows = rows.count;
      shape_.a.rows.tabulate(a_rows_.data(), rows.first, rows.count);
      if (is_partial) {
        for (int64_t i = 0; i < rows.count; ++i)
          c_rows_[i] = (rows.first - rows_.first + i) * columns_.count;
      } else {
        shape_.c.rows.tabulate(c_rows_.data(), rows.first, rows.count);
      }
      if (plan_.packs_a_) {
        tile_kernels().pack_tile_rows({piece(plan_.packed_a_at_), plan_.strip_pitch_}, in_place,
                                      rows.count, depth.count);
      }
      const int64_t following = (index + 1) % row_blocks_;
      lookaheads[0] = look_ahead_to(operands_.a, shape_.a, rows_of(following),
                                    following == 0 ? next.depth : depth,
                                    count_tiles(rows.count, columns.count));
      tile_kernels().multiply(product);
    }
  }

  TabledMatrix tabulate_packed_a(int64_t depth) {
    for (int64_t i = 0; i < kMostRows; ++i)
      packed_rows_[i] = i / kTileRows * plan_.strip_pitch_ + i % kTileRows;
    for (int64_t i = 0; i < depth; ++i) packed_columns_[i] = i * kTileRows;
    return {piece(plan_.packed_a_at_), packed_rows_.data(), packed_columns_.data()};
  }

  const BlockedProduct& plan_;
  const ProductShape& shape_;
  Operands operands_;
  std::byte* scratch_;
  float* partial_;
  Range rows_;
  Range columns_;
  Range depth_;
  int64_t row_blocks_;
  std::array<int64_t, kMostRows> a_rows_;
  std::array<int64_t, kMostRows> c_rows_;
  std::array<int64_t, kMostRows> packed_rows_;
  std::array<int64_t, kMostDepth> a_columns_;
  std::array<int64_t, kMostDepth> b_rows_;
  std::array<int64_t, kMostDepth> packed_columns_;
  std::array<int64_t, kMostColumns> b_columns_;
};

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
  const int64_t passes = shape_.c.passes.size();
  const int64_t at_once = shape_.overlapping_rows == 1 ? 1 : passes;
  for (int64_t pass = 0; pass < passes; pass += at_once)
    run_passes(a, b, c, workspace, bias, bias_pitch, pass, pass + at_once);
}

void BlockedProduct::run_passes(const float* a, const float* b, float* c, std::byte* workspace,
                                const float* bias, int64_t bias_pitch, int64_t first_pass,
                                int64_t last_pass) const {
  const int64_t parts = rows_.parts * columns_.parts * depth_.parts;
  const auto run_task = [&](int64_t task, int64_t slot) {
    const int64_t batch = task / parts;
    for (int64_t pass = first_pass; pass < last_pass; ++pass) {
      const auto at = [&](const WalkedMatrices& matrices) {
        return matrices.batches.offset(batch) + matrices.passes.offset(pass);
      };
      Task(*this,
           {a + shape_.a.batches.offset(batch), b + at(shape_.b), c + at(shape_.c),
            bias == nullptr ? nullptr : bias + batch * bias_pitch},
           task % parts, workspace + slot * bytes_per_thread_)
          .run();
    }
  };
  const int64_t tasks = shape_.c.batches.size() * parts;
  if (threads_ == 1) {
    for (int64_t task = 0; task < tasks; ++task) run_task(task, 0);
    return;
  }
  SharedLoop loop;
  run_on_pool(true, [&](Share share) {
    if (tasks <= threads_) {
      for (int64_t task = share.first(tasks); task < share.last(tasks); ++task)
        run_task(task, task);
    } else if (const int team = std::min(share.threads, static_cast<int>(threads_));
               share.thread < team) {
      const int64_t runs = std::min<int64_t>(tasks, 16 * team);
      loop.run({share.thread, team}, runs, [&](int64_t run) {
        for (int64_t task = tasks * run / runs; task < tasks * (run + 1) / runs; ++task)
          run_task(task, share.thread);
      });
    }
    if (depth_.parts == 1) return;
    share.wait_for_all();
    add_partial_results(c, workspace, share.first(rows_.size), share.last(rows_.size));
  });
}

}  // namespace mindcore::cpu
