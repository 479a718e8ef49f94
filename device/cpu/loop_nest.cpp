#include "device/cpu/loop_nest.h"

#include <algorithm>
#include <cstdlib>

#include "device/common/axes.h"

namespace mindcore::cpu {
namespace {

constexpr int64_t kTileElements = 2048;
// Column sums pay for each tile, when its float partial results join the double totals. Few enough
// rows keep those partial results accurate.
constexpr int64_t kColumnTileElements = 16384;
constexpr int64_t kMostSummedRows = 128;
// Fewer rows than this make too few chunks for threads to share, so they get narrower groups.
constexpr int64_t kManyRows = 128;
constexpr int64_t kNarrowGroup = 256;
// A row up to this long is one tile, so that softmax and the norms compute nothing twice.
constexpr int64_t kLongestWholeRow = 4096;
// A transposing tile is read in pieces of one side and written in pieces of the other. Memory
// streams well only if both are several cache lines long.
constexpr int64_t kTransposingSide = 128;
constexpr int64_t kTransposingElements = kTransposingSide * kTransposingSide;

// Removes and returns the innermost axis that matches, if any does.
template <typename Match>
std::optional<Axis> take_axis(std::vector<Axis>& axes, const Match& match) {
  const auto found = std::find_if(axes.rbegin(), axes.rend(), match);
  if (found == axes.rend()) return std::nullopt;
  Axis axis = *found;
  axes.erase(std::next(found).base());
  return axis;
}

bool transposes(const Axis& row, const Axis& column) {
  for (size_t i = 0; i < row.strides.size(); ++i) {
    if (row.strides[i] == 1 && std::abs(column.strides[i]) > 1) return true;
  }
  return false;
}

// The width of equal pieces, in whole cache lines, that are at most `widest`.
int64_t even_cut(int64_t columns, int64_t widest) {
  constexpr int64_t kLine = 16;
  const int64_t pieces = std::max<int64_t>(ceil_div(columns, widest), 1);
  return ceil_div(columns, pieces * kLine) * kLine;
}

void size_tiles(LoopNest& nest, bool transposing) {
  const int64_t rows = nest.rows;
  const int64_t columns = nest.columns;
  const bool sums_columns = nest.kind == LoopNest::Kind::kReduceColumns;
  int64_t widest = kTileElements;
  if (transposing) {
    widest = even_cut(columns, std::max(kTransposingSide, kTransposingElements / rows));
  } else if (sums_columns) {
    widest = even_cut(columns, rows < kManyRows ? kNarrowGroup : kMostReducedColumns);
  } else if (nest.kind == LoopNest::Kind::kReduceRows && columns <= kLongestWholeRow) {
    widest = columns;
  }
  nest.tile_columns = std::max<int64_t>(std::min(columns, widest), 1);

  int64_t tallest = nest.tile_columns < columns ? 1 : kTileElements / nest.tile_columns;
  if (transposing) {
    tallest = even_cut(rows, kTransposingElements / nest.tile_columns);
  } else if (sums_columns && nest.has_wide_rows()) {
    tallest = std::min(kMostSummedRows, kColumnTileElements / nest.tile_columns);
    // An even number of equal tiles can be shared evenly.
    if (rows > tallest) tallest = ceil_div(rows, 2 * ceil_div(rows, 2 * tallest));
  }
  nest.tile_rows = std::max<int64_t>(std::min(rows, tallest), 1);
}

}  // namespace

LoopNest::LoopNest(const Node& node) {
  const std::vector<Operand> operands = node.operands();
  std::vector<Axis> outer = canonical_axes(node.region.value(), operands);
  const bool reduces = std::ranges::any_of(outer, &Axis::reduced);

  const auto any = [](const Axis&) { return true; };
  const Sizes still(operands.size(), 0);
  const Axis column = take_axis(outer, any).value_or(Axis{1, false, still});
  const bool row_is_reduced = reduces && !column.reduced;
  std::optional<Axis> chosen;
  if (!reduces)
    chosen = take_axis(outer, [&](const Axis& axis) { return transposes(axis, column); });
  const bool transposing = chosen.has_value();
  if (!chosen)
    chosen = take_axis(outer, [&](const Axis& axis) { return axis.reduced == row_is_reduced; });
  const Axis row = chosen.value_or(Axis{1, false, still});

  if (reduces) kind = column.reduced ? Kind::kReduceRows : Kind::kReduceColumns;
  rows = row.extent;
  columns = column.extent;
  size_tiles(*this, transposing);

  accesses.resize(operands.size());
  const auto add_loop = [&](const Axis& axis, int64_t stride) {
    counts.push_back(ceil_div(axis.extent, stride));
    (axis.reduced ? tiles : groups) *= counts.back();
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t step = axis.strides[i] * stride * mc_item_size(operands[i].dtype);
      accesses[i].steps.push_back(counts.back() == 1 ? 0 : step);
    }
    return counts.size() - 1;
  };
  for (const bool reduced : {false, true}) {
    group_loops = counts.size();
    for (const Axis& axis : outer) {
      if (axis.reduced == reduced) add_loop(axis, 1);
    }
    if (row.reduced == reduced) row_loop = add_loop(row, tile_rows);
    if (column.reduced == reduced) column_loop = add_loop(column, tile_columns);
  }

  outer.insert(outer.end(), {row, column});
  for (size_t i = 0; i < operands.size(); ++i) {
    Access& access = accesses[i];
    access.row_stride = row.strides[i];
    access.column_stride = column.strides[i];
    access.packed = (columns == 1 || access.column_stride == 1) &&
                    (tile_rows == 1 || (access.row_stride == columns && tile_columns == columns));
    if (operands[i].size() == 0) continue;
    access.per_lane = reduces && std::ranges::none_of(outer, [i](const Axis& axis) {
                        return axis.reduced && axis.strides[i] != 0;
                      });
    // A tile that is cut short along its columns is not a prefix of a whole one.
    access.fixed = (tile_columns == columns || access.row_stride == 0) && tiles > 0 &&
                   std::ranges::all_of(access.steps, [](int64_t step) { return step == 0; });
  }
}

}  // namespace mindcore::cpu
