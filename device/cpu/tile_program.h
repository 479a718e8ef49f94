// Turns a region's scalar instructions into steps that each work on a whole tile.
//
// A reduction's result is known only once its group has been seen, so the steps fall into phases:
// softmax finds maxima, then sums, then stores. When a group is one tile, values stay in their
// registers from phase to phase. Otherwise each phase computes again what it needs.
#pragma once

#include <array>

#include "device/cpu/loop_nest.h"
#include "device/cpu/loops.h"

namespace mindcore::cpu {

struct Step {
  enum class Kind : uint8_t {
    kFill,    // result = bits
    kLoad,    // result = operand, packed
    kBorrow,  // result points into the operand, which is packed already
    kExpand,  // result = args[0], which has one value per lane, spread over the tile
    kMap,     // result = map(args)
    kReduce,  // folds args[0] into result
    kStore,   // operand = args[0]
  };

  Kind kind;
  bool per_lane = false;  // works on one value per lane, and not on a tile
  int32_t result = -1;    // a register
  std::array<int32_t, 3> args = {-1, -1, -1};
  int32_t operand = -1;
  int32_t destination = -1;  // an output that the result is computed straight into
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  uint64_t bits = 0;
  MapLoop map = nullptr;
  ReduceLoop reduce = nullptr;
  MoveLoop move = nullptr;
};
using Steps = std::vector<Step>;

struct Accumulator {
  int32_t reg;
  int64_t item_size;
  MapLoop combine;  // joins the results of two chunks of a group
};

struct Phase {
  Steps per_group;
  Steps reset;  // of the accumulators
  Steps per_tile;
  std::vector<Accumulator> accumulators;
};

struct TileProgram {
  TileProgram(const Node& node, const LoopNest& nest);

  Steps setup;  // constants and fixed operands: once per thread
  std::vector<Phase> phases;
  Steps lane_stores;  // once per group, at its end
  int32_t register_count = 0;
};

}  // namespace mindcore::cpu
