#include "device/cpu/allocator.h"

#include <pthread.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "device/common/status.h"
#include "device/cpu/page_heap.h"

namespace mindcore::cpu {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kCaching = false;  // Exact, fresh blocks let the sanitizer see overruns.
#else
constexpr bool kCaching = true;
#endif

// From this size on, blocks come from the page heap.
constexpr size_t kMappedBytes = size_t{1} << 18;
// What may stay cached even in a process that has never used much.
constexpr size_t kSpareBytes = size_t{16} << 20;

// Eight size classes per doubling waste at most an eighth of a small block.
struct SizeClass {
  explicit SizeClass(size_t request)
      : bytes(request), is_mapped(kCaching && request >= kMappedBytes) {
    if (is_mapped) bytes = PageHeap::rounded(request);
    if (!kCaching || is_mapped) return;
    const size_t lines = (request - 1) / MC_ALIGNMENT;
    const size_t shift = std::max<size_t>(std::bit_width(lines), 4) - 4;
    index = shift * 8 + (lines >> shift);
    bytes = (((lines >> shift) + 1) << shift) * MC_ALIGNMENT;
  }
  size_t index = 0;
  size_t bytes;
  bool is_mapped;
};

size_t machine_bytes() {
  struct sysinfo info {};
  return sysinfo(&info) == 0 ? (info.totalram + info.totalswap) * info.mem_unit : SIZE_MAX;
}

class Cache {
 public:
  static Cache& instance() {
    static Cache* const cache = [] {  // outlives static tensors
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().mutex_.unlock(); });
      return new Cache;
    }();
    return *cache;
  }

  void* take(const SizeClass& size) {
    const std::lock_guard lock(mutex_);
    void* block = take_cached(size);
    if (block == nullptr) {
      // Hold at most half as much again as the program has needed at once.
      const size_t needed = live_bytes_ + size.bytes;
      const size_t peak = std::max(peak_bytes_, needed);
      trim_to(peak + peak / 2 + kSpareBytes - needed);
      block = take_new(size);
    }
    if (block == nullptr) {
      trim_to(0);
      block = take_new(size);
    }
    if (block == nullptr) return nullptr;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_ += size.bytes);
    shown_live_peak_ = std::max(shown_live_peak_, live_bytes_);
    shown_held_peak_ = std::max(shown_held_peak_, live_bytes_ + cached_bytes());
    return block;
  }

  void give_back(void* block, const SizeClass& size) {
    const std::lock_guard lock(mutex_);
    live_bytes_ -= size.bytes;
    if (!kCaching) return std::free(block);
    if (size.is_mapped) return heap_.give_back(block, size.bytes);
    *static_cast<void**>(block) = std::exchange(shelves_[size.index].first, block);
    shelved_bytes_ += size.bytes;
  }

  void describe(McMemoryStatistics& statistics) {
    const std::lock_guard lock(mutex_);
    statistics.allocated_bytes = live_bytes_;
    statistics.reserved_bytes = live_bytes_ + cached_bytes();
    statistics.peak_allocated_bytes = shown_live_peak_;
    statistics.peak_reserved_bytes = shown_held_peak_;
  }

  void reset_peaks(uint32_t peaks) {
    const std::lock_guard lock(mutex_);
    if ((peaks & MC_PEAK_ALLOCATED) != 0) shown_live_peak_ = live_bytes_;
    if ((peaks & MC_PEAK_RESERVED) != 0) shown_held_peak_ = live_bytes_ + cached_bytes();
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    trim_to(0);
  }

 private:
  // The free blocks of one class, linked through their first bytes.
  struct Shelf {
    void* first = nullptr;
    size_t block_bytes = 0;
    uint64_t last_use = 0;
  };

  void* pop(Shelf& shelf) {
    if (shelf.first == nullptr) return nullptr;
    shelved_bytes_ -= shelf.block_bytes;
    return std::exchange(shelf.first, *static_cast<void**>(shelf.first));
  }

  size_t cached_bytes() const { return shelved_bytes_ + heap_.idle_bytes(); }

  void* take_cached(const SizeClass& size) {
    if (size.is_mapped) return heap_.take(size.bytes);
    Shelf& shelf = shelves_.at(size.index);
    shelf.block_bytes = size.bytes;
    shelf.last_use = ++clock_;
    return pop(shelf);
  }

  void* take_new(const SizeClass& size) {
    if (size.is_mapped) return heap_.grow(size.bytes) ? heap_.take(size.bytes) : nullptr;
    void* block = nullptr;
    return posix_memalign(&block, MC_ALIGNMENT, size.bytes) == 0 ? block : nullptr;
  }

  void trim_to(size_t bytes) {
    while (cached_bytes() > bytes && heap_.idle_bytes() > 0) heap_.unmap_smallest_gap();
    while (shelved_bytes_ > bytes) {
      Shelf& stalest = *std::ranges::min_element(shelves_, {}, [](const Shelf& shelf) {
        return shelf.first == nullptr ? UINT64_MAX : shelf.last_use;
      });
      while (shelved_bytes_ > bytes && stalest.first != nullptr) std::free(pop(stalest));
    }
  }

  std::mutex mutex_;
  std::array<Shelf, 96> shelves_;
  PageHeap heap_;
  uint64_t clock_ = 0;
  size_t live_bytes_ = 0;
  size_t peak_bytes_ = 0;
  size_t shelved_bytes_ = 0;
  // Users may reset these, which must not change how much is cached.
  size_t shown_live_peak_ = 0;
  size_t shown_held_peak_ = 0;
};

}  // namespace

void* allocate(size_t bytes) {
  // With overcommit the kernel might grant more, and kill the process once the pages are touched.
  static const size_t limit = machine_bytes();
  void* block = bytes <= limit ? Cache::instance().take(SizeClass(bytes)) : nullptr;
  if (block == nullptr) {
    plugin::fail(MC_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes on the CPU; the machine has ",
                 limit);
  }
  return block;
}

void deallocate(void* buffer, size_t bytes) noexcept {
  Cache::instance().give_back(buffer, SizeClass(bytes));
}

void get_memory_statistics(McMemoryStatistics& statistics) {
  Cache::instance().describe(statistics);
}

void reset_peaks(uint32_t peaks) { Cache::instance().reset_peaks(peaks); }

void empty_cache() { Cache::instance().clear(); }

}  // namespace mindcore::cpu
