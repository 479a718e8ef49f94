// Converts between float64 and float32 with integers alone, for hardware that lacks float64.
#ifndef MC_DEVICE_CODE
#include "device/simt/kernels/walk.cuh"
#endif

namespace mindcore::simt {

struct Float64Parameters {
  Walk walk;  // over the two arrays, in this order
  uint64_t* wide;
  uint32_t* narrow;
};

}  // namespace mindcore::simt

#ifdef MC_DEVICE_CODE
constexpr int kSpareBits = 52 - 23;
constexpr int kExtraBias = 1023 - 127;

// Rounds to the nearest, and ties to even.
MC_INLINE uint32_t float32_bits(uint64_t bits) {
  const uint32_t sign = uint32_t(bits >> 63) << 31;
  const uint64_t size = bits << 1 >> 1;
  if (size > 0x7FFULL << 52) return sign | 0x7FC00000U;
  const int exponent = int(size >> 52) - kExtraBias;
  if (exponent >= 0xFF) return sign | 0x7F800000U;
  const int lost = kSpareBits + greater(1 - exponent, 0);
  if (lost > 53) return sign;
  const uint64_t digits = size << 12 >> 12 | 1ULL << 52;
  const uint64_t rounded = (digits + (1ULL << (lost - 1)) - 1 + (digits >> lost & 1)) >> lost;
  // The leading digit adds one to the exponent, and so does a carry out of the rounding.
  return sign | ((uint32_t(greater(exponent - 1, 0)) << 23) + uint32_t(rounded));
}

MC_INLINE uint64_t float64_bits(uint32_t bits) {
  const uint64_t sign = uint64_t(bits >> 31) << 63;
  int exponent = bits >> 23 & 0xFF;
  uint32_t fraction = bits & 0x7FFFFFU;
  if (exponent == 0) {
    if (fraction == 0) return sign;
    const int zeros = __clz(fraction) - 8;
    fraction = fraction << zeros & 0x7FFFFFU;
    exponent = 1 - zeros;
  }
  return sign | uint64_t(exponent == 0xFF ? 0x7FF : exponent + kExtraBias) << 52 |
         uint64_t(fraction) << kSpareBits;
}

extern "C" __global__ void to_float32(const Float64Parameters p) {
  for (int64_t item = thread_in_grid(); item < p.walk.size; item += threads_in_grid()) {
    const auto offsets = locate<2>(p.walk, item);
    p.narrow[offsets.at[1]] = float32_bits(p.wide[offsets.at[0]]);
  }
}

extern "C" __global__ void to_float64(const Float64Parameters p) {
  for (int64_t item = thread_in_grid(); item < p.walk.size; item += threads_in_grid()) {
    const auto offsets = locate<2>(p.walk, item);
    p.wide[offsets.at[0]] = float64_bits(p.narrow[offsets.at[1]]);
  }
}
#endif
