// CANN's dtypes, and their elements as one kind of number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace doubles::cann {

using Number = long double;  // It holds every 64-bit integer.
using Numbers = std::vector<Number>;

constexpr int kF32 = 0, kF16 = 1, kI8 = 2, kI32 = 3, kU8 = 4, kI16 = 6, kU16 = 7, kU32 = 8,
              kI64 = 9, kU64 = 10, kF64 = 11, kBool = 12, kBf16 = 27;

inline bool is_float(int dtype) {
  return dtype == kF32 || dtype == kF16 || dtype == kF64 || dtype == kBf16;
}
// The low 64 bits of a whole number.
inline uint64_t bits_of(Number x) {
  return x < 0 ? static_cast<uint64_t>(static_cast<int64_t>(x)) : static_cast<uint64_t>(x);
}

struct Codec {
  size_t size;
  Number (*load)(const void* element);
  void (*store)(void* element, Number value);  // Integers wrap.
};
const Codec& codec_of(int dtype);
Number rounded_to(int dtype, Number x);

}  // namespace doubles::cann
