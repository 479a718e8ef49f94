#include "device/cpu/simd/stencils.h"

#include <limits>

#include "device/cpu/simd/vector.h"

namespace mindcore::cpu::MC_ISA {
namespace {

// Calls body(vectors, first channel, count in each vector), with as many vectors as fit.
void for_each_group(int64_t channels, const auto& body) {
  int64_t first = 0;
  const auto take = [&](auto vectors) {
    for (; first + vectors * kWidth <= channels; first += vectors * kWidth)
      body(vectors, first, kWidth);
  };
  take(std::integral_constant<int64_t, 8>());
  take(std::integral_constant<int64_t, 4>());
  take(std::integral_constant<int64_t, 2>());
  for (; first < channels; first += kWidth)
    body(std::integral_constant<int64_t, 1>(), first, channels - first);
}

[[gnu::flatten]] void sum_products(const Stencil& given, float* out, const float* a, const float* b,
                                   const float* start, int64_t start_pitch) {
  const Stencil stencil = given;
  for (int64_t i = 0; i < stencil.results; ++i, out += stencil.channels) {
    const Terms columns = stencil.columns[i];
    for_each_group(stencil.channels, [&](auto vectors, int64_t first, int64_t count) {
      Vector sums[vectors] = {};

      for (const Term row : stencil.rows) {
        for (const Term column : columns) {
          const float* left = a + row.a + first + column.a;
          const float* right = b + row.b + first + column.b;
          unrolled<vectors>([&](auto j) {
            sums[j] += load(left + j * kWidth, count) * load(right + j * kWidth, count);
          });
        }
      }
      if (start != nullptr) {  // It comes last, because it may be a far larger running total.
        unrolled<vectors>(
            [&](auto j) { sums[j] += load(start + i * start_pitch + first + j * kWidth, count); });
      }
      unrolled<vectors>([&](auto j) { store(out + first + j * kWidth, sums[j], count); });
    });
  }
}

[[gnu::flatten]] void find_maxima(const Stencil& given, float* out, int32_t* positions,
                                  const float* x) {
  const Stencil stencil = given;
  for (int64_t i = 0; i < stencil.results; ++i) {
    const Terms columns = stencil.columns[i];
    const bool is_padding =
        stencil.rows.first == stencil.rows.last || columns.first == columns.last;
    const auto corner =
        static_cast<int32_t>(is_padding ? -1 : stencil.rows.first->b + columns.first->b);
    for (int64_t first = 0; first < stencil.channels; first += kWidth) {
      const int64_t count = stencil.channels - first;
      Vector best = splat(-std::numeric_limits<float>::infinity());
      Integers position = Integers{} + corner;
      for (const Term row : stencil.rows) {
        for (const Term column : columns) {
          const Vector value = load(x + row.a + column.a + first, count);
          const Integers wins = ~(value <= best) & (best == best);  // NOLINT(misc-redundant-*): NaN
          best = wins ? value : best;
          position = wins ? Integers{} + static_cast<int32_t>(row.b + column.b) : position;
        }
      }
      const int64_t at = i * stencil.channels + first;
      store(out + at, best, count);
      store(reinterpret_cast<float*>(positions + at), reinterpret_cast<Vector>(position), count);
    }
  }
}

}  // namespace

constinit const StencilKernels kStencilKernels = {sum_products, find_maxima};

}  // namespace mindcore::cpu::MC_ISA
