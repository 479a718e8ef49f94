#include "device/ascend/allocator.h"

#include <algorithm>
#include <bit>

namespace mindcore::ascend {
namespace {

constexpr size_t kSmallestBlock = 512;  // CANN also refuses a size of 0.
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kIdleBytes = size_t{1} << 30;

size_t size_class(size_t bytes) {
  const size_t step = std::clamp(std::bit_floor(bytes) / 8, kSmallestBlock, kHugePage);
  return std::max((bytes + step - 1) / step * step, kSmallestBlock);
}

}  // namespace

Address Allocator::allocate(size_t bytes, Stream& stream) {
  const size_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  Block block;
  if (const auto fit = cached_.lower_bound(size);
      fit != cached_.end() && fit->first <= size + size / 4) {
    streams_.catch_up(stream, fit->second.freed_at);  // Queued work may still use it.
    block = cached_.extract(fit).mapped();
  } else {
    block = make_block(size, bytes);
  }
  live_.emplace(block.start, block);
  counts_.allocated_bytes += block.bytes;
  counts_.peak_allocated_bytes = std::max(counts_.peak_allocated_bytes, counts_.allocated_bytes);
  return block.start;
}

Allocator::Block Allocator::make_block(size_t bytes, size_t requested) {
  // Sizes that keep changing must not fill the NPU with blocks that nothing fits.
  if (counts_.reserved_bytes > 2 * counts_.peak_allocated_bytes + kIdleBytes) release_cached();
  void* start = nullptr;
  int result = acl().allocate(&start, bytes, kHugePagesFirst);
  if (result == kOutOfDeviceMemory) {
    recent_error();  // Reading it clears it.
    release_cached();
    result = acl().allocate(&start, bytes, kHugePagesFirst);
  }
  if (result != 0)
    check(result,
          text("allocate ", requested, " bytes while tensors hold ", counts_.allocated_bytes));
  counts_.reserved_bytes += bytes;
  counts_.peak_reserved_bytes = std::max(counts_.peak_reserved_bytes, counts_.reserved_bytes);
  return {address_of(start), bytes};
}

void Allocator::deallocate(Address start) {
  const std::lock_guard lock(mutex_);
  Block block = live_.extract(start).mapped();
  block.freed_at = next_tick();
  counts_.allocated_bytes -= block.bytes;
  cached_.emplace(block.bytes, block);
}

Allocator::Block Allocator::block_around(Address address) {
  const std::lock_guard lock(mutex_);
  const auto found = live_.lower_bound(address);
  if (found == live_.end() || address >= found->first + found->second.bytes)
    fail(MC_VALUE_ERROR, "a tensor is not in memory that mindcore has allocated on this NPU");
  return found->second;
}

void Allocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  release_cached();
}

void Allocator::release_cached() {
  if (cached_.empty()) return;
  check(acl().synchronize_device(), "wait for the NPU");  // aclrtFree does not.
  for (auto at = cached_.begin(); at != cached_.end(); at = cached_.erase(at)) {
    check(acl().deallocate(pointer_to(at->second.start)), "free memory");
    counts_.reserved_bytes -= at->first;
  }
}

McMemoryStatistics Allocator::statistics() {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Allocator::reset_peaks(uint32_t peaks) {
  const std::lock_guard lock(mutex_);
  if ((peaks & MC_PEAK_ALLOCATED) != 0) counts_.peak_allocated_bytes = counts_.allocated_bytes;
  if ((peaks & MC_PEAK_RESERVED) != 0) counts_.peak_reserved_bytes = counts_.reserved_bytes;
}

}  // namespace mindcore::ascend
