// Large blocks, cut from mapped pages. Freed neighbours join, so that pages which have held one
// size of tensor serve the next, and the kernel need not clear new ones.
#pragma once

#include <cstddef>
#include <map>
#include <set>

namespace mindcore::cpu {

class PageHeap {
 public:
  static size_t rounded(size_t bytes);  // Sizes must be these.

  void* take(size_t bytes);  // the best fit, or null
  bool grow(size_t bytes);   // so that take() succeeds
  void give_back(void* block, size_t bytes) noexcept;

  size_t idle_bytes() const { return idle_bytes_; }
  void unmap_smallest_gap();

 private:
  void add_gap(std::byte* start, size_t bytes) noexcept;
  size_t remove_gap(std::byte* start);

  std::map<std::byte*, size_t> gaps_;
  std::set<std::pair<size_t, std::byte*>> by_size_;
  size_t idle_bytes_ = 0;
};

}  // namespace mindcore::cpu
