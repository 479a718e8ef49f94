// Turns a region's scalar instructions into steps that each work on a whole tile.
//
// A reduction's result is known only once its group has been seen, so the steps fall into phases:
// softmax finds maxima, then sums, then stores. When a group is one tile, values stay in their
// registers from phase to phase. Otherwise each phase computes again what it needs.
#pragma once

#include <array>
#include <memory>

#include "device/cpu/loop_nest.h"
#include "device/cpu/loops.h"

namespace mindcore::cpu {

class NativeCode;

// What a step makes. Values that are not needed at the same time come to share a register.
struct TileValue {
  McDType dtype;
  bool pinned;  // lives across tiles, so it keeps a register to itself
  bool per_lane;
};

// Memory that a native loop steps through: a register's, or an operand's part of the tile.
struct Stream {
  int32_t value = -1;
  int32_t operand = -1;
  int64_t item_size = 0;
  int64_t row_stride = 0;
  bool packed = false;   // the rows follow each other, whatever row_stride says
  bool uniform = false;  // one element serves the whole tile
  bool written = false;
  bool of_next_tile = false;  // only to be prefetched, since it may lie past the operand's end
};
inline constexpr size_t kMostStreams = 64;

struct Step {
  enum class Kind : uint8_t {
    kFill,    // result = bits
    kLoad,    // result = operand, packed
    kBorrow,  // result points into the operand, which is packed already
    kExpand,  // result = args[0], which has one value per lane, spread over the tile
    kMap,     // result = map(args)
    kReduce,  // folds args[0] into result
    kStore,   // operand = args[0]
    kNative,  // runs `code` over `streams`
  };

  static Step fill(uint64_t bits, McDType dtype, bool per_lane);
  std::vector<int32_t*> reads();
  std::vector<int32_t*> writes();

  Kind kind;
  bool per_lane = false;  // works on one value per lane, and not on a tile
  int32_t result = -1;    // a register
  std::array<int32_t, 3> args = {-1, -1, -1};
  int32_t operand = -1;
  int32_t destination = -1;  // an output that the result is computed straight into
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  McOpcode opcode = MC_CAST;  // of a map or a reduction
  uint64_t bits = 0;          // of a fill, or of a reduction's neutral element
  MapLoop map = nullptr;
  ReduceLoop reduce = nullptr;
  MoveLoop move = nullptr;
  std::shared_ptr<const NativeCode> code;
  std::vector<Stream> streams;
  bool as_one_row = false;  // the code may take the whole tile as one row
  int64_t cost = 1;         // for an element, in simple steps
};
using Steps = std::vector<Step>;

// The elementwise op that a reduction repeats.
McOpcode fold_of(McOpcode reduction);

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

  std::vector<Steps*> in_order();

  Steps setup;  // constants and fixed operands: once per thread
  std::vector<Phase> phases;
  Steps lane_stores;  // once per group, at its end
  Sizes register_offsets;
  int64_t register_bytes = 0;  // of them all
};

}  // namespace mindcore::cpu
