// A caching allocator. Training asks for the same sizes every step, and fresh pages are slow.
#pragma once

#include <cstddef>

namespace mindcore::cpu {

// Fails with MC_OUT_OF_MEMORY.
void* allocate(size_t bytes);
void deallocate(void* buffer, size_t bytes) noexcept;

}  // namespace mindcore::cpu
