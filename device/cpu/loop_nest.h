// Cuts a region's iteration space into two-dimensional tiles that fit the inner caches.
//
// The tiles that feed the same reduction results form a group. Within a tile, one direction is
// reduced and the other is kept; a position along the kept one is a lane. In a map, nothing is
// reduced and each group is one tile. The cut depends on shapes alone, never on the thread count.
#pragma once

#include "device/cpu/kernel.h"
#include "device/cpu/loops.h"

namespace mindcore::cpu {

struct LoopNest {
  enum class Kind : uint8_t { kMap, kReduceRows, kReduceColumns };

  // How one operand meets a tile. Operands are the inputs, then the outputs.
  struct Access {
    int64_t row_stride = 0;  // in elements
    int64_t column_stride = 0;
    Sizes steps;            // in bytes, for each loop
    bool packed = false;    // a tile is one run of memory
    bool per_lane = false;  // constant along the reduced axes
    bool fixed = false;     // the same in every tile
  };

  explicit LoopNest(const Node& node);

  int64_t tile_capacity() const { return tile_rows * tile_columns; }
  int64_t capacity() const { return groups * tiles * tile_capacity(); }
  bool has_wide_rows() const { return columns >= kWideRow; }
  int64_t lanes(int64_t rows, int64_t columns) const {
    return kind == Kind::kReduceRows ? rows : columns;
  }

  Kind kind = Kind::kMap;
  int64_t rows = 1;  // the extents of the two innermost axes
  int64_t columns = 1;
  int64_t tile_rows = 1;
  int64_t tile_columns = 1;

  Sizes counts;            // of the loops over groups, then of the loops over a group's tiles
  size_t group_loops = 0;  // how many of the former there are
  size_t row_loop = 0;     // the loops that step through rows and columns
  size_t column_loop = 0;
  int64_t groups = 1;
  int64_t tiles = 1;  // in a group

  std::vector<Access> accesses;
};

}  // namespace mindcore::cpu
