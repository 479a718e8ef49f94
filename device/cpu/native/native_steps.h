// Replaces runs of a tile program's steps by native loops, which keep values in the processor's
// registers and read operands where they lie. Steps without a vector formula stay interpreted,
// and meet the loops in tile registers. The results have the same bits either way.
#pragma once

#include "device/cpu/tile_program.h"

namespace mindcore::cpu {

// The steps must still name values, and not registers.
void use_native_loops(const LoopNest& nest, TileProgram& program, std::vector<TileValue>& values);

}  // namespace mindcore::cpu
