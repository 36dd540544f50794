#include "emulator/scalar/soft_float.h"

#include <algorithm>
#include <bit>

namespace hexkiln::emulator::scalar {
namespace {

using Wide = unsigned __int128;
using Kind = Real::Kind;

int BitWidth(Wide value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(value));
}

// The exponent of the leading bit.
int Magnitude(const Real& value) { return value.exponent + BitWidth(value.significand) - 1; }

// The significand in units of 2^exponent, with the lowest bit set if any are lost.
Wide InUnits(const Real& value, int exponent) {
  const int shift = exponent - value.exponent;
  if (value.significand == 0 || shift >= 128) return value.significand != 0;
  if (shift <= 0) return value.significand << -shift;
  return value.significand >> shift | static_cast<Wide>(value.significand << (128 - shift) != 0);
}

}  // namespace

Real FloatFormat::Decode(uint64_t bits) const {
  const bool negative = (bits & sign()) != 0;
  const uint64_t one = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (one - 1);
  if ((bits & infinity()) == infinity()) {
    return {negative, 0, 0,
            fraction == 0         ? Kind::kInfinite
            : fraction >= one / 2 ? Kind::kQuietNan
                                  : Kind::kSignallingNan};
  }
  const int field = ExponentField(bits);
  return {negative, field != 0 ? one + fraction : fraction,
          std::max(field, 1) - bias() - fraction_bits};
}

Real FloatUnit::Invalid() const {
  Raise(kInvalid);
  return {.kind = Kind::kQuietNan};
}

bool FloatUnit::Unordered(const Real& a, const Real& b) const {
  if (a.kind == Kind::kSignallingNan || b.kind == Kind::kSignallingNan) Raise(kInvalid);
  return a.is_nan() || b.is_nan();
}

Real FloatUnit::Add(Real a, Real b) const {
  if (Unordered(a, b)) return {.kind = Kind::kQuietNan};
  if (a.is_infinite()) return b.is_infinite() && a.negative != b.negative ? Invalid() : a;
  if (b.is_infinite() || (a.is_zero() && !b.is_zero())) return b;
  if (b.is_zero() && !a.is_zero()) return a;

  const int exponent = std::max(Magnitude(a), Magnitude(b)) - 125;
  const Wide x = InUnits(a, exponent);
  const Wide y = InUnits(b, exponent);
  if (a.negative == b.negative) return {a.negative, x + y, exponent};
  if (x == y) return {rounding_ == Rounding::kDown};
  return x > y ? Real{a.negative, x - y, exponent} : Real{b.negative, y - x, exponent};
}

Real FloatUnit::Multiply(const Real& a, const Real& b) const {
  if (Unordered(a, b)) return {.kind = Kind::kQuietNan};
  const bool negative = a.negative != b.negative;
  if (a.is_infinite() || b.is_infinite()) {
    return a.is_zero() || b.is_zero() ? Invalid() : Real{negative, 0, 0, Kind::kInfinite};
  }
  return {negative, a.significand * b.significand, a.exponent + b.exponent};
}

Wide FloatUnit::Round(const Real& value, int exponent, bool& inexact) const {
  const Wide quarters = InUnits(value, exponent - 2);
  inexact = quarters % 4 != 0;
  if (rounding_ == Rounding::kNearest) return (quarters + 1 + (quarters >> 2 & 1)) >> 2;
  const bool away = rounding_ == (value.negative ? Rounding::kDown : Rounding::kUp);
  return (quarters + (away ? 3 : 0)) >> 2;
}

uint64_t FloatUnit::Encode(const FloatFormat& format, const Real& value) const {
  if (Unordered(value, value)) return format.nan();
  const uint64_t sign = value.negative ? format.sign() : 0;
  if (value.is_infinite()) return sign | format.infinity();
  if (value.is_zero()) return sign;

  const int lowest = 1 - format.bias();
  const int magnitude = std::max(Magnitude(value), lowest);
  bool inexact = false;
  // The leading bit, and a carry out of the fraction, add into the exponent field.
  const Wide bits = Round(value, magnitude - format.fraction_bits, inexact) +
                    (static_cast<Wide>(magnitude - lowest) << format.fraction_bits);
  if (bits >= format.infinity()) {
    Raise(kOverflow | kInexact);
    const bool away = rounding_ == Rounding::kNearest ||
                      rounding_ == (value.negative ? Rounding::kDown : Rounding::kUp);
    return sign | (format.infinity() - (away ? 0 : 1));
  }
  if (inexact) Raise(Magnitude(value) < lowest ? kInexact | kUnderflow : kInexact);
  return sign | static_cast<uint64_t>(bits);
}

uint64_t FloatUnit::ToInteger(const Real& value, int bits, bool is_signed) const {
  if (value.is_zero()) return 0;
  const Wide range = Wide{1} << (is_signed ? bits - 1 : bits);
  const Wide limit = !value.negative ? range - 1 : is_signed ? range : 0;
  bool inexact = false;
  const bool is_small = value.kind == Kind::kFinite && Magnitude(value) < bits;
  Wide magnitude = is_small ? Round(value, 0, inexact) : limit + 1;
  if (magnitude > limit || limit == 0) {
    Raise(kInvalid);
    if (value.is_nan()) return ~uint64_t{0};
    magnitude = limit;
  } else if (inexact) {
    Raise(kInexact);
  }
  return static_cast<uint64_t>(value.negative ? -magnitude : magnitude);
}

}  // namespace hexkiln::emulator::scalar
