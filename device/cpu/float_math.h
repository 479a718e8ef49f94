// Float32 functions without branches. `Real` is float in the compiled loops, and a Symbol where
// native code is being written, so both follow one recipe and give the same bits.
// All is static, so that each instruction set keeps its own copy.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace mindcore::cpu::float_math {

[[gnu::always_inline]] static inline float multiply_add(float a, float b, float c) {
#ifdef __FP_FAST_FMAF
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// NaN stays NaN.
[[gnu::always_inline]] static inline float clamped(float a, float least, float greatest) {
  const float raised = least > a ? least : a;
  return greatest < raised ? greatest : raised;
}

// Two factors whose product is 2^n, from a float whose low bits hold n + 254. Near the ends of the
// range, 2^n is no float itself. At n = -254 both are zero.
[[gnu::always_inline]] static inline std::array<float, 2> factors_of_power(float biased) {
  const auto bits = std::bit_cast<uint32_t>(biased);
  const uint32_t half = bits >> 1;
  return {std::bit_cast<float>(half << 23), std::bit_cast<float>((bits - half) << 23)};
}

// The coefficients start with the highest power's. Those below are minimax fits of relative error.
template <typename Real, typename... Floats>
[[gnu::always_inline]] static inline Real polynomial(Real x, float highest, Floats... others) {
  Real sum = highest;
  ((sum = multiply_add(sum, x, others)), ...);
  return sum;
}

// It reaches zero, or a masked softmax would leak. With a = n ln 2 + r, it is 2^n exp(r).
template <typename Real>
[[gnu::always_inline]] static inline Real exp(Real a) {
  const Real x = clamped(a, -176.0F, 89.0F);
  constexpr float kRounder = 0x1.8p23F + 254;  // Adding it leaves an integer in the low bits.
  const Real biased = multiply_add(x, 0x1.715476p0F, kRounder);
  const Real n = biased - kRounder;
  // ln 2 in two parts, the first short enough that its product with n is exact.
  const Real r = multiply_add(n, -0x1.7f7d1cp-20F, multiply_add(n, -0x1.62e4p-1F, x));
  const Real series = polynomial(r, 0.00138145173F, 0.00836875662F, 0.0416683927F, 0.166665196F,
                                 0.49999994F, 1.0F, 1.0F);
  const auto [first, second] = factors_of_power(biased);
  return series * first * second;
}

template <typename Real>
[[gnu::always_inline]] static inline Real tanh(Real a) {
  const Real x = clamped(a, -9.5F, 9.5F);
  const Real square = x * x;
  const Real above =
      x * polynomial(square, 1.25545512e-8F, 2.00279082e-5F, 0.00346022239F, 0.133512661F, 1.0F);
  const Real below =
      polynomial(square, 7.44777651e-7F, 0.000322781038F, 0.0257424731F, 0.46684581F, 1.0F);
  return clamped(above / below, -1.0F, 1.0F);
}

template <typename Real>
[[gnu::always_inline]] static inline Real erf(Real a) {
  const Real x = clamped(a, -4.125F, 4.125F);
  const Real square = x * x;
  const Real above = x * polynomial(square, 1.92283483e-6F, 0.000276310893F, 0.00378135522F,
                                    0.0527765565F, 0.191991061F, 1.12837923F);
  const Real below = polynomial(square, 3.63198778e-5F, 0.00114948722F, 0.0150113134F, 0.114597984F,
                                0.503481686F, 1.0F);
  return clamped(above / below, -1.0F, 1.0F);
}

}  // namespace mindcore::cpu::float_math
