// Arithmetic for the dense kernels. The DSP has no libm to count on, and no input may trap.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace hexkiln::protocol::dense {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kLn2 = 0.69314718f;

// A float that no int64_t can hold gives the lowest, as on x86.
template <class To, class From>
To Convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    if (!(value > -0x1p63f && value < 0x1p63f)) return std::numeric_limits<To>::min();
  }
  return static_cast<To>(value);
}

// Integers wrap, and divide by zero to zero.
inline float Add(float a, float b) { return a + b; }
inline float Subtract(float a, float b) { return a - b; }
inline float Multiply(float a, float b) { return a * b; }
inline float Divide(float a, float b) { return a / b; }
inline int64_t Add(int64_t a, int64_t b) { return static_cast<uint64_t>(a) + b; }
inline int64_t Subtract(int64_t a, int64_t b) { return static_cast<uint64_t>(a) - b; }
inline int64_t Multiply(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }
inline int64_t Divide(int64_t a, int64_t b) { return b == 0 || b == -1 ? Multiply(a, b) : a / b; }

inline float Abs(float x) { return __builtin_fabsf(x); }

// Flushes results below 2^-125 to zero.
inline float Exp(float x) {
  if (!(x < 88.72f)) return x * kInfinity;
  if (x < -86.5f) return 0;
  const int n = static_cast<int>(x / kLn2 + (x < 0 ? -0.5f : 0.5f));
  const float r = x - static_cast<float>(n) * kLn2;
  float series = 1;
  for (int k = 7; k >= 1; --k) series = 1 + series * r / static_cast<float>(k);
  return 2 * series * std::bit_cast<float>((n + 126) << 23);
}

// For finite x > 0.
inline float Log(float x) {
  const bool tiny = x < std::numeric_limits<float>::min();
  const int32_t bits = std::bit_cast<int32_t>(tiny ? x * 0x1p24f : x);
  const int32_t n = (bits - std::bit_cast<int32_t>(0.70710678f)) >> 23;
  const float m = std::bit_cast<float>(bits - n * (1 << 23));
  const float s = (m - 1) / (m + 1);
  float series = 0;
  for (int k = 9; k >= 1; k -= 2) series = 1 / static_cast<float>(k) + series * s * s;
  return 2 * s * series + static_cast<float>(tiny ? n - 24 : n) * kLn2;
}

inline float Pow(float x, float y) {
  const int64_t whole = Convert<int64_t>(y);
  if (static_cast<float>(whole) == y && Abs(y) < 0x1p31f) {
    float result = 1;
    for (auto n = static_cast<uint32_t>(Abs(y)); n != 0; n >>= 1, x *= x) {
      if (n & 1) result *= x;
    }
    return y < 0 ? 1 / result : result;
  }
  if (x == 0 || x == kInfinity) return (y > 0) == (x > 0) ? kInfinity : 0;
  return x > 0 ? Exp(y * Log(x)) : kNan;
}

inline float Tanh(float x) {
  if (Abs(x) < 0.03f) return x - x * x * x / 3;
  return __builtin_copysignf(1 - 2 / (Exp(2 * Abs(x)) + 1), x);
}

// Abramowitz and Stegun 7.1.26: within 1.5e-7.
inline float Erf(float x) {
  const float t = 1 / (1 + 0.3275911f * Abs(x));
  const float tail =
      t * (0.254829592f +
           t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return __builtin_copysignf(1 - tail * Exp(-x * x), x);
}

inline float Gelu(float x) { return 0.5f * x * (1 + Erf(x * 0.70710678f)); }

}  // namespace hexkiln::protocol::dense
