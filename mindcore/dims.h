// Shapes, strides and lists of axes, stored inline so that an eager op does not allocate them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>

#include "device/api/mindcore_device.h"

namespace mindcore {

class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  Dims(const int64_t* first, const int64_t* last) {
    for (; first != last; ++first) push_back(*first);
  }
  static Dims filled(int64_t count, int64_t value);
  // first, first + 1, ..., last - 1
  static Dims range(int64_t first, int64_t last);

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  // A negative index counts from the end.
  int64_t& operator[](int64_t index) { return values_[index < 0 ? index + size_ : index]; }
  int64_t operator[](int64_t index) const { return values_[index < 0 ? index + size_ : index]; }

  void push_back(int64_t value) {
    if (size_ == MC_MAX_RANK) refuse_more_axes();
    values_[size_++] = value;
  }
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }
  Dims slice(int64_t first, int64_t last) const { return {begin() + first, begin() + last}; }
  Dims with(int64_t index, int64_t value) const;
  Dims followed_by(const Dims& tail) const;

  bool operator==(const Dims& other) const {
    if (size_ != other.size_) return false;
    for (int64_t i = 0; i < size_; ++i) {  // std::equal would call memcmp for a few words.
      if (values_[i] != other.values_[i]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void refuse_more_axes();

  std::array<int64_t, MC_MAX_RANK> values_{};
  int64_t size_ = 0;
};

// Prints as a Python tuple.
std::ostream& operator<<(std::ostream& out, const Dims& dims);

// Raises ValueError for a negative size, and MemoryError where byte counts could overflow.
int64_t element_count(const Dims& shape);
Dims dense_strides(const Dims& shape);
bool is_dense(const Dims& shape, const Dims& strides);

// NumPy's broadcasting rule.
Dims broadcast_shapes(const Dims& a, const Dims& b);
bool broadcasts_to(const Dims& from, const Dims& to);
// The strides that read a tensor as if it had the shape `to`.
Dims broadcast_strides(const Dims& shape, const Dims& strides, const Dims& to);

// Counts a negative axis from the end. Raises ValueError if it is out of range.
int64_t normalize_axis(int64_t axis, const Dims& shape);
// The same for distinct axes, which come back sorted.
Dims normalize_axes(const Dims& axes, const Dims& shape);

}  // namespace mindcore
