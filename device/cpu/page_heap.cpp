#include "device/cpu/page_heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace mindcore::cpu {
namespace {

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

size_t PageHeap::rounded(size_t bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return round_up(bytes, page);
}

void* PageHeap::take(size_t bytes) {
  const auto fit = by_size_.lower_bound({bytes, nullptr});
  if (fit == by_size_.end()) return nullptr;
  const auto [length, start] = *fit;
  remove_gap(start);
  // Linux puts each mapping below the last, so the lower part is the one that can grow.
  if (length > bytes) add_gap(start, length - bytes);
  return start + length - bytes;
}

bool PageHeap::grow(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  bytes = round_up(bytes, kHugePage);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  madvise(pages, bytes, MADV_HUGEPAGE);
  give_back(pages, bytes);
  return true;
}

void PageHeap::give_back(void* block, size_t bytes) noexcept {
  auto* start = static_cast<std::byte*>(block);
  if (gaps_.contains(start + bytes)) bytes += remove_gap(start + bytes);
  if (const auto after = gaps_.lower_bound(start); after != gaps_.begin()) {
    if (const auto [before, length] = *std::prev(after); before + length == start) {
      bytes += remove_gap(before);
      start = before;
    }
  }
  add_gap(start, bytes);
}

void PageHeap::unmap_smallest_gap() {
  std::byte* start = by_size_.begin()->second;
  munmap(start, remove_gap(start));
}

void PageHeap::add_gap(std::byte* start, size_t bytes) noexcept {
  try {
    gaps_.emplace(start, bytes);
    by_size_.emplace(bytes, start);
    idle_bytes_ += bytes;
  } catch (const std::bad_alloc&) {
    gaps_.erase(start);
    munmap(start, bytes);
  }
}

size_t PageHeap::remove_gap(std::byte* start) {
  const size_t bytes = gaps_.extract(start).mapped();
  by_size_.erase({bytes, start});
  idle_bytes_ -= bytes;
  return bytes;
}

}  // namespace mindcore::cpu
