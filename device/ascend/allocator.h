// Keeps freed device memory for reuse, because CANN's own calls are slow.
//
// CANN wants each piece of a self-managed pool to start on 64 bytes and to span its size, rounded
// up to 32, and 32 more. So no block is ever cut up here: each is one aclrtMalloc, which pads it in
// that way, and a tensor inside one, as in a compiled step's arena, is described as a view of it.
#pragma once

#include <map>
#include <mutex>

#include "device/ascend/streams.h"

namespace mindcore::ascend {

using Address = uintptr_t;

inline void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

class Allocator {
 public:
  struct Block {
    Address start = 0;
    size_t bytes = 0;
    uint64_t freed_at = 0;
  };

  explicit Allocator(Streams& streams) : streams_(streams) {}

  // Out of memory, it empties the cache and tries again before it throws.
  Address allocate(size_t bytes, Stream& stream);
  void deallocate(Address start);
  Block block_around(Address address);
  void empty_cache();

  McMemoryStatistics statistics();
  void reset_peaks(uint32_t peaks);

 private:
  Block make_block(size_t bytes, size_t requested);
  void release_cached();

  Streams& streams_;
  std::mutex mutex_;
  std::multimap<size_t, Block> cached_;
  std::map<Address, Block, std::greater<>> live_;
  McMemoryStatistics counts_{.struct_size = sizeof(McMemoryStatistics)};
};

}  // namespace mindcore::ascend
