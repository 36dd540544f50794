// IEEE 754 arithmetic in integers, so that rounding and flags follow USR and not the host's modes.
#pragma once

#include <cstdint>

namespace hexkiln::emulator::scalar {

// A number, exactly: significand * 2^exponent.
struct Real {
  enum class Kind : uint8_t { kFinite, kInfinite, kQuietNan, kSignallingNan };

  bool negative = false;
  unsigned __int128 significand = 0;
  int exponent = 0;
  Kind kind = Kind::kFinite;

  bool is_zero() const { return kind == Kind::kFinite && significand == 0; }
  bool is_infinite() const { return kind == Kind::kInfinite; }
  bool is_nan() const { return kind >= Kind::kQuietNan; }

  Real operator-() const { return {!negative, significand, exponent, kind}; }
  Real Scaled(int power) const { return {negative, significand, exponent + power, kind}; }
};

struct FloatFormat {
  int fraction_bits;
  int exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t sign() const { return uint64_t{1} << (fraction_bits + exponent_bits); }
  uint64_t infinity() const { return sign() - (uint64_t{1} << fraction_bits); }
  uint64_t nan() const { return 2 * sign() - 1; }  // Hexagon's only NaN result
  int ExponentField(uint64_t bits) const {
    return static_cast<int>((bits & infinity()) >> fraction_bits);
  }

  Real Decode(uint64_t bits) const;
};

inline constexpr FloatFormat kSingle{23, 8};
inline constexpr FloatFormat kDouble{52, 11};

// Rounds as a USR register says, and sets its sticky flags.
class FloatUnit {
 public:
  enum Flag : uint32_t {
    kInvalid = 2,
    kDivideByZero = 4,
    kOverflow = 8,
    kUnderflow = 16,
    kInexact = 32
  };
  enum class Rounding : uint8_t { kNearest, kTowardZero, kDown, kUp };

  explicit FloatUnit(uint32_t& usr, bool chop = false)
      : usr_(usr), rounding_(chop ? Rounding::kTowardZero : static_cast<Rounding>(usr >> 22 & 3)) {}

  void Raise(uint32_t flags) const { usr_ |= flags; }
  // True if either is a NaN; a signalling one is invalid.
  bool Unordered(const Real& a, const Real& b) const;

  // Exact enough to be rounded once.
  Real Add(Real a, Real b) const;
  Real Multiply(const Real& a, const Real& b) const;

  uint64_t Encode(const FloatFormat& format, const Real& value) const;
  uint64_t ToInteger(const Real& value, int bits, bool is_signed) const;

 private:
  // The magnitude in whole units of 2^exponent.
  unsigned __int128 Round(const Real& value, int exponent, bool& inexact) const;
  Real Invalid() const;

  uint32_t& usr_;
  Rounding rounding_;
};

}  // namespace hexkiln::emulator::scalar
