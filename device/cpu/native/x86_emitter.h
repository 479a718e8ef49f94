// Turns a vector loop into x86-64 machine code.
#pragma once

#include "device/cpu/native/vector_loop.h"

namespace mindcore::cpu {

// A NativeFunction that runs at any address. `lanes` is 8 for AVX2, and 16 for AVX-512.
std::vector<uint8_t> emit_x86(const VectorLoop& loop, int lanes);

}  // namespace mindcore::cpu
