// The inner loops that fused kernels are made of. loops.cpp is compiled once per instruction set.
#pragma once

#include <cstdint>

#include "device/api/mindcore_device.h"

namespace mindcore::cpu {

// The order of a reduction within a tile, which is the same on every instruction set and in native
// code. A row goes through kRowLanes partial results, which are folded in halves to kTailLanes.
// Those take the rest of the row, and are folded to one. Columns are folded from the first row
// down.
inline constexpr int kRowLanes = 32;
inline constexpr int kTailLanes = 8;
// Shorter rows are folded from left to right, or several at a time when columns are reduced.
inline constexpr int64_t kWideRow = 16;
// Of a tile whose columns are reduced.
inline constexpr int64_t kMostReducedColumns = 1024;

// `out` may be the same array as an operand of its own item size.
using MapLoop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);
// Folds a packed tile into one accumulator per row, or per column. `wide` says that the region's
// rows, of which a tile may have a short piece, are at least kWideRow long.
using ReduceLoop = void (*)(void* accumulators, const void* tile, int64_t rows, int64_t columns,
                            bool wide);
// Copies between a packed tile and strided memory, whose strides are in elements.
using MoveLoop = void (*)(void* to, const void* from, int64_t rows, int64_t columns,
                          int64_t row_stride, int64_t column_stride);

struct Loops {
  const char* instruction_set;
  // Null for a dtype that the op must compute through a wider one.
  MapLoop (*map)(McOpcode opcode, McDType dtype);
  MapLoop (*cast)(McDType from, McDType to);
  ReduceLoop (*reduce)(McOpcode opcode, McDType dtype, bool per_row);
  MoveLoop (*pack)(int64_t item_size);
  MoveLoop (*unpack)(int64_t item_size);
};

// The best that this processor runs, capped by the variable MINDCORE_CPU_ISA.
const Loops& loops();

// One of Float32, Float64, Int32, Int64 and UInt64, for which every loop exists.
static constexpr McDType compute_dtype(McDType dtype) {
  if (dtype == MC_FLOAT16 || dtype == MC_BFLOAT16) return MC_FLOAT32;
  if (dtype == MC_UINT32) return MC_INT64;
  return dtype >= MC_UINT64 || dtype == MC_INT64 ? dtype : MC_INT32;
}

// Float32 sums carry on in double between tiles, so that long sums stay accurate.
static constexpr McDType accumulator_dtype(McOpcode opcode, McDType computed) {
  return opcode == MC_REDUCE_SUM && computed == MC_FLOAT32 ? MC_FLOAT64 : computed;
}

}  // namespace mindcore::cpu
