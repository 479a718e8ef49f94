// The functions that the formulas of MC_ELEMENTWISE_OPS call. Only loops.cpp includes this.
// Integers wrap (the plugin is built with -fwrapv), and no input traps.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "device/cpu/float_math.h"

namespace mindcore::cpu::MC_ISA {

// NOLINTBEGIN(misc-unused-using-decls): the formulas use them.
using std::acos, std::asin, std::atan, std::atan2, std::ceil, std::cos, std::expm1, std::floor,
    std::log, std::log1p, std::rint, std::sin, std::sqrt, std::tan, std::trunc;
// NOLINTEND(misc-unused-using-decls)

inline double exp(double a) { return std::exp(a); }
inline double tanh(double a) { return std::tanh(a); }
inline double erf(double a) { return std::erf(a); }
[[gnu::always_inline]] inline float exp(float a) { return float_math::exp(a); }
[[gnu::always_inline]] inline float tanh(float a) { return float_math::tanh(a); }
[[gnu::always_inline]] inline float erf(float a) { return float_math::erf(a); }

template <std::floating_point T>
T magnitude(T a) {
  return std::fabs(a);
}

template <std::integral T>
T magnitude(T a) {
  return a < 0 ? -a : a;
}

// As in Python, the remainder takes the divisor's sign. Dividing an integer by zero gives zero.
template <std::floating_point T>
T floor_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <std::integral T>
T floor_remainder(T a, T b) {
  if (b == 0 || (std::is_signed_v<T> && b == T(-1))) return 0;
  const T rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Not floor(a / b), whose rounding would make 1 // 0.1 ten.
template <std::floating_point T>
T floor_quotient(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T quotient = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
}

template <std::integral T>
T floor_quotient(T a, T b) {
  if (b == 0) return 0;
  if (std::is_signed_v<T> && b == T(-1)) return -a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <std::floating_point T>
T power(T a, T b) {
  if (b == 1) return a;
  return b == 2 ? a * a : std::pow(a, b);
}

// A negative exponent truncates toward zero.
template <std::integral T>
T power(T a, T b) {
  if (b < 0) return magnitude(a) != 1 ? 0 : ((b & 1) != 0 ? a : 1);
  T result = 1;
  for (; b != 0; b >>= 1, a *= a) {
    if ((b & 1) != 0) result *= a;
  }
  return result;
}

// A count that is negative or too large shifts every bit out.
template <std::integral T>
T shifted_left(T a, T b) {
  return static_cast<std::make_unsigned_t<T>>(b) < sizeof(T) * 8 ? a << b : 0;
}

template <std::integral T>
T shifted_right(T a, T b) {
  return static_cast<std::make_unsigned_t<T>>(b) < sizeof(T) * 8 ? a >> b : (a < 0 ? T(-1) : 0);
}

// Truncates. NaN gives zero, and values out of range give the nearest integer in range.
template <std::integral To, std::floating_point From>
To saturated(From a) {
  constexpr To kLeast = std::numeric_limits<To>::min();
  constexpr To kGreatest = std::numeric_limits<To>::max();
  if (a >= static_cast<From>(kGreatest)) return kGreatest;
  if (a <= static_cast<From>(kLeast)) return kLeast;
  return std::isnan(a) ? 0 : static_cast<To>(a);
}

}  // namespace mindcore::cpu::MC_ISA
