// The inner loops that fused kernels are made of. loops.cpp is compiled once per instruction set.
#pragma once

#include <cstdint>

#include "device/api/mindcore_device.h"

namespace mindcore::cpu {

// `out` may be the same array as an operand of its own item size.
using MapLoop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);
// Folds a packed tile into one accumulator per row, or per column.
using ReduceLoop = void (*)(void* accumulators, const void* tile, int64_t rows, int64_t columns);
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
