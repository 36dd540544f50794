// HVX floating point up to v75, branch-free on host SIMD registers. The rules are written out
// plainly in tests/emulator/hvx/qfloat_reference.h, which this must equal bit for bit.
//
// A qfloat is a signed mantissa m above a biased exponent e. Its value is (2m + 1) * 2^(e - F),
// so it is never zero and need not be normalised. Its range has no infinity or NaN, and it takes
// those of an IEEE operand as ordinary numbers.
#pragma once

#include <limits>

#include "emulator/hvx/lanes.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx::qfloat {

// The arithmetic keeps a dozen values alive, so it works on one host register at a time.
inline constexpr int kSliceBytes = 32;
using Halves = Lanes<int16_t, kSliceBytes>;  // hf or qf16
using Words = Lanes<int32_t, kSliceBytes>;   // sf or qf32

template <class L>
struct Format {
  static constexpr int kFractionBits = kLaneBits<L> == 16 ? 10 : 23;  // F
  static constexpr int kExponentBits = kLaneBits<L> - 1 - kFractionBits;
  static constexpr int kMaxExponent = (1 << kExponentBits) - 1;
  static constexpr int kBias = kMaxExponent / 2;
  static constexpr int kMaxMagnitude = std::numeric_limits<LaneOf<L>>::max();
};

// An operand of either kind: significand * 2^(exponent - bias - F), negated where `negative` is
// all ones. A qfloat has its sign in the significand, an IEEE number in `negative`.
template <class L>
struct Number {
  L significand;
  L exponent;
  L negative;
};

template <class L>
L NegateWhere(L mask, L x) {
  return (x ^ mask) - mask;
}

struct Qf {
  template <class L>
  static Number<L> Unpack(L bits) {
    return {(bits >> (Format<L>::kExponentBits - 1)) | 1, bits & Format<L>::kMaxExponent, L{}};
  }
  template <class L>
  static L Negate(L bits) {
    return bits ^ ~Format<L>::kMaxExponent;
  }
};

struct Ieee {
  template <class L>
  static Number<L> Unpack(L bits) {
    const L magnitude = bits & Format<L>::kMaxMagnitude;
    const L exponent = Max(magnitude >> Format<L>::kFractionBits, 1);
    return {magnitude - ((exponent - 1) << Format<L>::kFractionBits), exponent, SignMask(bits)};
  }
  template <class L>
  static L Negate(L bits) {
    return bits ^ ~Format<L>::kMaxMagnitude;
  }
};

// The bits of each lane as a host float: exact below 2^24, else rounded to nearest even.
template <class L>
auto HostFloatBits(L x) {
  return As<int32_t>(Convert<float>(x));
}

// Three helpers come in two forms, since x86 can neither convert 16-bit lanes nor shift them each
// by its own count.

// How far a significand is from having its leading one at bit F; more than F for zero.
inline Words LeadingZeros(Words significand) {
  return Format<Words>::kBias + Format<Words>::kFractionBits -
         (HostFloatBits(Abs(significand)) >> 23);
}

inline Halves LeadingZeros(Halves significand) {
  const Words both = As<int32_t>(Abs(significand));
  const Words tops = HostFloatBits(both & 0xffff) >> 16 | (HostFloatBits(both >> 16) & ~0xffff);
  return Format<Words>::kBias + Format<Halves>::kFractionBits - (As<int16_t>(tops) >> 7);
}

inline Words ShiftLeft(Words x, Words count) { return x << count; }

inline Halves ShiftLeft(Halves x, Halves count) {
  const Words counts = As<int32_t>(count);
  return x * As<int16_t>(Words(1) << (counts & 0xffff) | Words(1 << 16) << (counts >> 16));
}

// The upper half of a product, with its lowest bit set if the lower half is not zero.
template <class L>
L MultiplySticky(L a, L b) {
  return MultiplyHigh(a, b) | ((a * b != 0) & 1);
}

// 4 * significand / 2^count, with its lowest bit set if that is inexact.
inline Words AlignSticky(Words significand, Words count) {
  const Words x = significand << 2;
  count = Min(count, 31);
  return x >> count | (((x >> count << count) != x) & 1);
}

inline Halves AlignSticky(Halves significand, Halves count) {
  return MultiplySticky(significand << 4, ShiftLeft(Halves(1), Max(14 - count, 0)));
}

// Rounds to a qfloat. `x` is the exact result with two more fraction bits than F, the lower of
// them sticky. Only a product can lie beyond the exponent's range by more than one.
template <bool kAnyExponent, class L>
L Round(L x, L exponent, L flip) {
  using F = Format<L>;
  constexpr int kTwo = 2 << (F::kFractionBits + 2);

  // Results near an even significand, which this exponent lacks, are found at the next one.
  const L near_even = ((x - 7) & 12) == 0;
  L coarse = (AsUnsigned(x + kTwo) >= 2 * kTwo) | (near_even & (exponent != F::kMaxExponent));
  if constexpr (kAnyExponent) coarse |= exponent == -1;
  exponent -= coarse;

  const L scaled = x + (x & ~coarse);
  L mantissa = (scaled >> 4) + ((scaled & 31) == 16);
  const L sign = SignMask(mantissa);
  mantissa = exponent > F::kMaxExponent ? sign ^ ((1 << F::kFractionBits) - 1) : mantissa;
  if constexpr (kAnyExponent) {
    mantissa = exponent < 0 ? sign : mantissa;
    exponent = Max(exponent, 0);
  }
  return ((mantissa ^ flip) << F::kExponentBits) | (Min(exponent, F::kMaxExponent) & (x != 0));
}

template <class L>
L Add(Number<L> a, Number<L> b) {
  const L flip = a.negative & b.negative;
  const L sa = NegateWhere(a.negative ^ flip, a.significand);
  const L sb = NegateWhere(b.negative ^ flip, b.significand);
  const L high = a.exponent > b.exponent ? sa : sb;
  const L low = high ^ sa ^ sb;

  // The operands meet part of the way: the higher moves left until it is normalised.
  const L high_exponent = Max(a.exponent, b.exponent);
  const L distance = high_exponent - Min(a.exponent, b.exponent);
  const L left = Min(LeadingZeros(high), distance);
  const L sum = (ShiftLeft(high, left) << 2) + AlignSticky(low, distance - left);
  return Round<false>(sum, high_exponent - left, flip);
}

template <class L>
L Multiply(Number<L> a, Number<L> b) {
  using F = Format<L>;
  // Scaled so that the product's upper half is what Round takes.
  constexpr int kScale = kLaneBits<L> - (F::kFractionBits - 2);
  const L sa = a.significand << (kScale / 2);
  const L sb = b.significand << (kScale - kScale / 2);
  return Round<true>(MultiplySticky(sa, sb), a.exponent + b.exponent - F::kBias,
                     a.negative ^ b.negative);
}

// The qf32 product of the even (0) or odd (1) 16-bit lanes.
template <int kLane>
Words MultiplyWide(Number<Halves> a, Number<Halves> b) {
  constexpr int kScale = Format<Words>::kFractionBits + 2 - 2 * Format<Halves>::kFractionBits;
  constexpr int kRebias = Format<Words>::kBias - 2 * Format<Halves>::kBias;
  const auto widen = [](Halves x) { return Part<int16_t>(As<int32_t>(x), kLane); };
  return Round<false>((widen(a.significand) * widen(b.significand)) << kScale,
                      widen(a.exponent + b.exponent + kRebias), widen(a.negative ^ b.negative));
}

// qf16 to hf, or qf32 to sf. Exact but for the lowest exponent, which loses a bit.
template <class L>
L ToIeee(L bits) {
  using F = Format<L>;
  const Number<L> x = Qf::Unpack(bits);
  const L magnitude = Abs(x.significand);
  const L room = Max(x.exponent - 1, 0);
  const L left = Min(LeadingZeros(magnitude), room);
  // A leading one that reaches bit F carries into the exponent; a subnormal's does not.
  const L exact = ShiftLeft(magnitude, left) + ((room - left) << F::kFractionBits);
  const L halved = ((magnitude + 1) >> 1) & ~1;  // the magnitude is odd, so this is a tie
  return (x.exponent == 0 ? halved : exact) | (bits & ~F::kMaxMagnitude);
}

// x >> count for x >= 0 and count >= 1, rounded to nearest even.
template <class L>
L ShiftToNearestEven(L x, L count) {
  return (x + (L(1) << (count - 1)) - 1 + ((x >> count) & 1)) >> count;
}

inline constexpr int kSingleOverHalfBits =
    Format<Words>::kFractionBits - Format<Halves>::kFractionBits;
inline constexpr int kSingleOverHalfBias = Format<Words>::kBias - Format<Halves>::kBias;

// qf32 to hf, in the low half of each word.
inline Words ToHalf(Words bits) {
  using F = Format<Words>;
  const Number<Words> x = Qf::Unpack(bits);
  const Number<Words> normal = Ieee::Unpack(HostFloatBits(x.significand));
  const Words exponent =
      x.exponent + normal.exponent - (F::kBias + F::kFractionBits + kSingleOverHalfBias);
  const Words room = Max(exponent - 1, 0);
  const Words count = Min(kSingleOverHalfBits + 1 + room - exponent, 30);
  const Words magnitude =
      ShiftToNearestEven(normal.significand, count) + (room << Format<Halves>::kFractionBits);
  return Min(magnitude, Format<Halves>::kMaxMagnitude) | (normal.negative & 0x8000);
}

// hf to h, or sf to w: toward zero, saturating.
template <class L>
L ToInteger(L bits) {
  using F = Format<L>;
  constexpr int kTopBit = kLaneBits<L> - 2;
  const Number<L> x = Ieee::Unpack(bits);
  const L count = F::kBias + kTopBit - x.exponent;
  const L magnitude =
      (x.significand << (kTopBit - F::kFractionBits)) >> Clamp(count, 0, kLaneBits<L> - 1);
  return count < 0 ? x.negative ^ F::kMaxMagnitude : NegateWhere(x.negative, magnitude);
}

// w to sf and h to hf, to nearest even.
inline Words FromInteger(Words x) { return HostFloatBits(x); }

inline Halves FromInteger(Halves x) {
  using Wide = decltype(HostFloatBits(x));
  const Wide single = HostFloatBits(As<uint16_t>(Abs(x)));
  const Wide rebiased = Max(single - (kSingleOverHalfBias << Format<Words>::kFractionBits), 0);
  return Convert<int16_t>(ShiftToNearestEven(rebiased, Wide(kSingleOverHalfBits))) |
         (x & ~Format<Halves>::kMaxMagnitude);
}

// Maps IEEE bits to integers of the same order. -0 is below +0, and a NaN beyond the
// infinity of its sign.
template <class L>
L Ordered(L bits) {
  return bits ^ (SignMask(bits) & Format<L>::kMaxMagnitude);
}

}  // namespace hexkiln::emulator::hvx::qfloat
HK_END_INLINE
