#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "emulator/hmx/float_accumulator.h"

namespace hexkiln::emulator::hmx {
namespace {

constexpr int kFractionBits = 22;
constexpr int kLongestLeftShift = 2;  // per step, so a sum that cancels stays unnormalised
// The exponent of an empty sum. Zero operands have it too, which keeps their products below any
// other's.
constexpr int kEmpty = -1000;

// significand * 2^(exponent - kFractionBits)
struct Term {
  int32_t significand = 0;
  int exponent = kEmpty;
};

// A right shift that sets bit 0 if it drops anything.
int32_t Jam(int32_t value, int shift) {
  shift = std::min(shift, 31);
  const bool lost = (static_cast<uint32_t>(value) & ((1u << shift) - 1)) != 0;
  return (value >> shift) | static_cast<int32_t>(lost);
}

// Half of the scaling of a product each: its significand has four more bits, its exponent two less.
Term DecodeFactor(uint16_t half) {
  if ((half & 0x7fff) == 0) return {};
  const int field = (half & kHalfExponentMask) >> 10;
  const int magnitude = 4 * ((half & 0x3ff) | (field != 0 ? 0x400 : 0));
  return {(half & 0x8000) != 0 ? -magnitude : magnitude, std::max(field, 1) - 16};
}

// The adder's guess, from its operands alone, at the redundant sign bits of a + b. It may be one
// off.
int AnticipateLeadingZeros(uint32_t a, uint32_t b, int width) {
  const uint32_t propagate_above = (a ^ b) >> 1;
  const uint32_t ones = a & b;
  const uint32_t zeros = ~(a | b);
  const uint32_t same_below = (zeros & ~(zeros << 1)) | (ones & ~(ones << 1));
  const uint32_t other_below = (ones & ~(zeros << 1)) | (zeros & ~(ones << 1));
  const uint32_t marks = (propagate_above & other_below) | (~propagate_above & same_below);
  return width - 1 - std::bit_width(marks & ((1u << (width - 1)) - 1));
}

// a + b, with the last bit set if that is inexact, so that a later rounding is the only one.
double AddJamming(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (error == 0 || (std::bit_cast<uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * HUGE_VAL);
}

double KeepBits(double value, int significant_bits) {
  const uint64_t dropped = (uint64_t{1} << (53 - significant_bits)) - 1;
  const auto bits = std::bit_cast<uint64_t>(value);
  return std::bit_cast<double>((bits | ((bits & dropped) + dropped)) & ~dropped);
}

class ExactAccumulator final : public FloatAccumulator {
 public:
  ExactAccumulator(int group_channels, int adder_bits)
      : group_channels_(group_channels), adder_bits_(adder_bits) {}

  void Clear() override { sums_.fill({}); }

  void Multiply(const uint8_t* activation, const uint8_t* weights) override {
    Term rows[kHalfRows][kChannels];
    Term columns[kColumns][kChannels];
    for (int i = 0; i < kColumns; ++i) {
      for (int k = 0; k < kChannels; ++k) {
        rows[i][k] = DecodeFactor(LoadHalf(activation, HalfIndex(i, k)));
        columns[i][k] = DecodeFactor(LoadHalf(weights, HalfIndex(k, i)));
      }
    }
    for (int row = 0; row < kHalfRows; ++row) {
      for (int k = 0; k < kChannels; k += group_channels_) {
        for (int column = 0; column < kColumns; ++column) {
          const Term group = SumGroup(&rows[row][k], &columns[column][k]);
          if (group.exponent != kEmpty) Accumulate(sums_[HalfIndex(row, column)], group);
        }
      }
    }
  }

  // No source says how the input bias is added; here it is added exactly.
  void ReadOut(const FloatBias& bias, OutputRange range, uint8_t* tile) const override {
    for (int i = 0; i < kHalfElements; ++i) {
      const int lane = i % kRowPairElements;
      const double sum = std::ldexp(sums_[i].significand, sums_[i].exponent - kFractionBits);
      const double x = KeepBits(AddJamming(sum, bias.input[lane]), kReadOutBits);
      const double slope = x > 0 ? bias.above_zero[lane] : bias.below_zero[lane];
      const auto out = static_cast<float>(KeepBits(AddJamming(x * slope, bias.output[lane]), 24));
      StoreHalf(tile, i, EncodeHalf(std::clamp(out, range.lowest, range.highest)));
    }
  }

 private:
  // Products are aligned to the largest of their group, and then added exactly.
  Term SumGroup(const Term* a, const Term* b) const {
    Term sum;
    for (int k = 0; k < group_channels_; ++k) {
      sum.exponent = std::max(sum.exponent, a[k].exponent + b[k].exponent);
    }
    if (sum.exponent < kEmpty / 2) return {};
    for (int k = 0; k < group_channels_; ++k) {
      sum.significand +=
          Jam(a[k].significand * b[k].significand, sum.exponent - a[k].exponent - b[k].exponent);
    }
    return sum;
  }

  void Accumulate(Term& sum, Term group) const {
    const int exponent = std::max(sum.exponent, group.exponent);
    const int32_t a = Jam(sum.significand, exponent - sum.exponent);
    const int32_t b = Jam(group.significand, exponent - group.exponent);
    const int32_t total = 2 * Jam(a + b, 1);
    const int shift = std::min(AnticipateLeadingZeros(a, b, adder_bits_) - 1, kLongestLeftShift);
    sum = {shift >= 0 ? total << shift : Jam(total, 1), exponent - shift};
  }

  std::array<Term, kHalfElements> sums_;
  int group_channels_;
  int adder_bits_;
};

}  // namespace

std::unique_ptr<FloatAccumulator> MakeExactAccumulator(target::Arch arch) {
  return arch < target::Arch::kV75 ? std::make_unique<ExactAccumulator>(4, 30)
                                   : std::make_unique<ExactAccumulator>(8, 31);
}

}  // namespace hexkiln::emulator::hmx
