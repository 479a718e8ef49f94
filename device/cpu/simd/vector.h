// The widest float32 vector of the instruction set that a file of this folder is compiled for.
// Here a * b + c is one instruction, where the processor has it.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace mindcore::cpu::MC_ISA {

#if defined(__AVX512F__)
inline constexpr int64_t kWidth = 16;
#elif defined(__AVX2__)
inline constexpr int64_t kWidth = 8;
#else
inline constexpr int64_t kWidth = 4;
#endif
inline constexpr int64_t kPanelWidth = 2 * kWidth;

using Vector = float __attribute__((vector_size(kWidth * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kWidth * sizeof(float))));

// Calls body(0), body(1) and so on with constants, so that arrays of vectors stay in registers.
template <int64_t kCount, typename Body>
[[gnu::always_inline]] inline void unrolled(const Body& body) {
  [&]<int64_t... kIndex>(std::integer_sequence<int64_t, kIndex...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int64_t, kIndex>()), ...);
  }
  (std::make_integer_sequence<int64_t, kCount>());
}

inline Vector splat(float value) { return value - Vector{}; }

inline Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

inline void store(float* to, Vector vector) { std::memcpy(to, &vector, sizeof(vector)); }

// These two touch at most `count` floats, which is positive. The other lanes load as zero.
inline Vector load(const float* from, int64_t count) {
  if (count >= kWidth) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1U << count) - 1, from);
#elif defined(__AVX2__)
  const Integers wanted = Integers{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count);
  return _mm256_maskload_ps(from, reinterpret_cast<__m256i>(wanted));
#else
  Vector vector{};
  for (int64_t i = 0; i < count; ++i) vector[i] = from[i];
  return vector;
#endif
}

inline void store(float* to, Vector vector, int64_t count) {
  if (count >= kWidth) return store(to, vector);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1U << count) - 1, vector);
#elif defined(__AVX2__)
  // In pieces, because AMD's masked store is slow.
  __m128 rest = _mm256_castps256_ps128(vector);
  if ((count & 4) != 0) {
    _mm_storeu_ps(std::exchange(to, to + 4), rest);
    rest = _mm256_extractf128_ps(vector, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(std::exchange(to, to + 2), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(to, rest);
#else
  for (int64_t i = 0; i < count; ++i) to[i] = vector[i];
#endif
}

inline float sum_of_lanes(Vector vector) {
  float sum = 0;
  for (int64_t i = 0; i < kWidth; ++i) sum += vector[i];
  return sum;
}

// Lane i of the result is lane pick(i) of a followed by b.
template <typename Pick>
[[gnu::always_inline]] inline Vector shuffled(Vector a, Vector b, Pick /*pick*/) {
  return [&]<int32_t... kLane>(std::integer_sequence<int32_t, kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick()(kLane)...);
#else
    return __builtin_shuffle(a, b, Integers{static_cast<int32_t>(Pick()(kLane))...});
#endif
  }
  (std::make_integer_sequence<int32_t, kWidth>());
}

// Transposes each square of four by four, and then swaps ever larger squares.
[[gnu::always_inline]] inline void transpose(Vector (&rows)[kWidth]) {
  const auto low = [](int64_t i) { return i % 2 * kWidth + i / 4 * 4 + i % 4 / 2; };
  const auto high = [](int64_t i) { return i % 2 * kWidth + i / 4 * 4 + i % 4 / 2 + 2; };
  unrolled<kWidth / 2>([&](auto round) {
    Vector* four = rows + round / 2 * 4;
    const Vector old[] = {four[0], four[1], four[2], four[3]};
    unrolled<2>([&](auto i) {
      four[2 * i] = shuffled(old[i], old[i + 2], low);
      four[2 * i + 1] = shuffled(old[i], old[i + 2], high);
    });
  });
  unrolled<kWidth / 8>([&](auto stage) {
    static constexpr int64_t kSide = 4 << decltype(stage)::value;
    unrolled<kWidth / 2>([&](auto pair) {
      Vector& upper = rows[pair / kSide * 2 * kSide + pair % kSide];
      Vector& lower = (&upper)[kSide];
      const Vector old = upper;
      upper = shuffled(old, lower, [](int64_t i) { return i & kSide ? kWidth + i - kSide : i; });
      lower = shuffled(old, lower, [](int64_t i) { return i & kSide ? kWidth + i : i + kSide; });
    });
  });
}

}  // namespace mindcore::cpu::MC_ISA
