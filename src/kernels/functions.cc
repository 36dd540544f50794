#include "kernels/functions.h"

#include <span>

namespace hexkiln::kernels {
namespace {

using jit::Builder;
using jit::Hf;
using jit::Qf32;
using jit::Sf;
using jit::Vec;

constexpr int kMantissaBits = 10;
constexpr int kExponentBias = 15;

// For t in Q15; the highest power first. The result has the scale of the coefficients.
Vec Polynomial(Vec t, std::span<const int> coefficients) {
  Builder& b = *t.builder;
  Vec sum = SplatH(b, coefficients.front());
  for (const int coefficient : coefficients.subspan(1)) {
    sum = MultiplyQ15(sum, t);
    if (coefficient != 0) sum = AddH(sum, SplatH(b, coefficient));
  }
  return sum;
}

// Scales by adding to the exponent field, which takes a zero or subnormal to below 1 at most.
Vec ToFixedPoint(Vec x, int fraction_bits) {
  return ToInt16(Hf{AddH(x, SplatH(*x.builder, fraction_bits << kMantissaBits))});
}

Hf LowestPower(Builder& b, int shift) {
  return SplatHf(b, -static_cast<float>(kExponentBias + shift));
}

Hf Exp2AtLeast(Hf x, Vec lowest, int shift) {
  Builder& b = *x.builder;
  // In Q10, x plus the bias has the bits of a half that joins the powers of two by straight lines.
  // As unsigned numbers, negative halves are the largest, in order of magnitude.
  const int floor = kExponentBias + shift;
  const Vec t = ToFixedPoint(MinUH(x, lowest), kMantissaBits);
  const Vec chord = AddH(t, SplatH(b, floor << kMantissaBits));

  // 2^f - 1 - f on [0, 1), in Q10, by least squares.
  constexpr int kSag[] = {80, 232, -312, 0};
  const Vec fraction = ShiftLeftH(t, 5) & SplatH(b, 0x7fff);
  return {AddH(chord, Polynomial(fraction, kSag))};
}

}  // namespace

Hf Exp2(Hf x, int shift) { return Exp2AtLeast(x, LowestPower(*x.builder, shift), shift); }

std::function<Hf(Hf)> Exp2Where(Vec counts, int shift) {
  const Vec lowest = LowestPower(*counts.builder, shift) & counts;
  return [=](Hf x) { return Exp2AtLeast(x, lowest, shift); };
}

Vec IsAbove(Hf x, float bound) {
  Builder& b = *x.builder;
  const Vec not_positive = MaxUH(x, SplatHf(b, -0.0f));
  return ShiftRightH(AddH(not_positive, SplatH(b, -FloatToHalf(bound))), 15);
}

Hf Gelu(Hf x) {
  Builder& b = *x.builder;
  // t = |x| / 2 - 1 in Q15, for |x| up to just below 4.
  const Vec magnitude = ToFixedPoint(MinUH(x & SplatH(b, 0x7fff), SplatHf(b, 3.998f)), 13);
  const Vec t = AddH(magnitude, magnitude) ^ SplatH(b, 0x8000);

  // Phi(-|x|) in Q15: a minimax fit that ends below zero, so that the tail is exactly zero.
  constexpr int kTail[] = {-1368, 2288, 1629, -6902, 7182, -3573, 743};
  const Vec tail = MaxH(Polynomial(t, kTail), b.Splat(0));

  // For x >= 0, the complement within 15 bits.
  const Vec ones = SplatH(b, 0x7fff);
  const Vec phi = tail ^ SubSaturatingUH(ones, ShiftRightH(x, 15));
  const Hf factor{SubSaturatingUH(FromInt16(phi), SplatH(b, 15 << kMantissaBits))};
  return ToHf(WideProduct(x, factor));
}

// Both start from an estimate that integer arithmetic takes from the bits, and refine it by
// Newton's method. Each step passes through fp32, which renormalises.

Qf32 Reciprocal(Sf x) {
  Builder& b = *x.builder;
  const Sf minus_x{x ^ SplatSf(b, -0.0f)};
  const auto refine = [&](Sf y) { return y * ToSf(minus_x * y + SplatSf(b, 2)); };
  return refine(ToSf(refine(Sf{SubW(b.Splat(0x7ef311c7), x)})));
}

Qf32 ReciprocalSqrt(Sf x) {
  Builder& b = *x.builder;
  const Sf minus_half_x = ToSf(x * SplatSf(b, -0.5f));
  const auto refine = [&](Sf y) { return y * ToSf(minus_half_x * ToSf(y * y) + SplatSf(b, 1.5f)); };
  return refine(ToSf(refine(Sf{SubW(b.Splat(0x5f375a86), ShiftRightUW(x, 1))})));
}

}  // namespace hexkiln::kernels
