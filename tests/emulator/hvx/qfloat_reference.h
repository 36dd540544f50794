// The rules of qfloat up to v75, one lane at a time and with no thought for speed.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace hexkiln::emulator::hvx::reference {

struct Type {
  bool ieee;
  int fraction_bits;
  int exponent_bits;

  int bits() const { return 1 + fraction_bits + exponent_bits; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint32_t sign_bit() const { return 1u << (bits() - 1); }
};

inline constexpr Type kHf{true, 10, 5}, kQf16{false, 10, 5}, kSf{true, 23, 8}, kQf32{false, 23, 8};

// s * 2^e, with |s| < 2. Only an IEEE number keeps its sign apart.
struct Number {
  double s;
  int e;
  bool ieee;
  bool negative;

  double value() const { return std::ldexp(negative ? -s : s, e); }
};

inline Number Decode(Type type, uint32_t bits) {
  const bool sign = (bits & type.sign_bit()) != 0;
  const uint32_t rest = bits & (type.sign_bit() - 1);
  const double one = 1 << type.fraction_bits;
  if (type.ieee) {
    const int field = static_cast<int>(rest >> type.fraction_bits);
    const double fraction = std::fmod(rest, one) / one;
    return {field == 0 ? fraction : 1 + fraction, std::max(field, 1) - type.bias(), true, sign};
  }
  const double m = (rest >> type.exponent_bits) - (sign ? one : 0);
  const int field = static_cast<int>(rest % (1u << type.exponent_bits));
  return {(2 * m + 1) / one, field - type.bias(), false, false};
}

// The qfloat for the exact result x * 2^e, negated at the end if `flip`.
inline uint32_t Round(Type type, double x, int e, bool flip) {
  const int lowest = -type.bias();
  const int highest = type.bias() + 1;
  const int one = 1 << type.fraction_bits;
  const bool big = x >= 2 || x < -2;
  int m = 0;
  if (e > highest || (big && e == highest)) {
    m = x < 0 ? -one : one - 1;
    e = highest;
  } else if (e < lowest - 1) {
    m = x < 0 ? -1 : 0;
    e = lowest;
  } else {
    const bool halve = big || e == lowest - 1;
    const double scaled = (halve ? x / 2 : x) * one;
    const int q = static_cast<int>(std::floor(scaled / 4));
    // The remainder is compared through `scaled`, since subtracting 4q from it would round.
    const auto remainder_above = [&](double r) { return scaled > 4.0 * q + r; };
    if (halve || e == highest) {
      m = remainder_above(2) ? 2 * q + 1 : 2 * q;
      e += halve ? 1 : 0;
    } else if (remainder_above(2.5)) {
      m = 2 * q + 1;
    } else if (remainder_above(1.5)) {
      m = q;
      e += 1;
    } else {
      m = 2 * q;
    }
  }
  if (x == 0) e = lowest;
  const uint32_t bits = (static_cast<uint32_t>(flip ? ~m : m) << type.exponent_bits) | (e - lowest);
  return bits & (2 * type.sign_bit() - 1);
}

inline uint32_t Multiply(Type result, Number a, Number b) {
  return Round(result, a.s * b.s, a.e + b.e, a.negative != b.negative);
}

inline uint32_t Add(Type result, Number a, Number b) {
  const bool flip = a.negative && b.negative;
  if (flip) a.negative = b.negative = false;
  const Number high = a.e > b.e ? a : b;
  const Number low = a.e > b.e ? b : a;
  const int magnitude = high.s == 0 ? -result.fraction_bits - 1 : std::ilogb(high.s);
  const int e = std::max(high.e + magnitude, low.e);
  // Far below the last place only an addend's sign matters. Raising it keeps the sum exact.
  constexpr double kTiny = 0x1p-27;
  double addend = std::ldexp(low.value(), -e);
  if (addend != 0 && std::abs(addend) < kTiny) addend = std::copysign(kTiny, addend);
  return Round(result, std::ldexp(high.value(), -e) + addend, e, flip);
}

inline uint32_t Subtract(Type result, Number a, Number b) {
  if (b.ieee) {
    b.negative = !b.negative;
  } else {
    b.s = -b.s;
  }
  return Add(result, a, b);
}

// To nearest even. The top exponent is an ordinary binade, and beyond it the magnitude saturates.
inline uint32_t ToIeee(Type type, double value) {
  const int e = std::max(std::ilogb(value), 1 - type.bias());
  const double significand = std::nearbyint(std::ldexp(std::abs(value), type.fraction_bits - e));
  const double magnitude = significand + std::ldexp(e + type.bias() - 1, type.fraction_bits);
  return static_cast<uint32_t>(std::min<double>(magnitude, type.sign_bit() - 1)) |
         (value < 0 ? type.sign_bit() : 0);
}

// Toward zero, saturating.
inline uint32_t ToInteger(Type type, double value) {
  const double limit = type.sign_bit();
  return static_cast<int64_t>(std::clamp(value, -limit, limit - 1)) & (2 * type.sign_bit() - 1);
}

}  // namespace hexkiln::emulator::hvx::reference
