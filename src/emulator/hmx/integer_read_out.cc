#include "emulator/hmx/integer_read_out.h"

#include <algorithm>

namespace hexkiln::emulator::hmx {
namespace {

// The datapath is 12 bits wide for each byte of output, which leaves 4 bits of fraction.
constexpr int kBitsPerByte = 12;

// The biased sum in fixed point. Bits above the range collapse into one that marks the overflow.
int64_t Narrow(int64_t sum, int exponent, int bits) {
  const int64_t shifted = (sum << exponent) >> (32 - bits);
  const int64_t above = std::clamp<int64_t>(shifted >> (bits + 1), -2, 1);
  return above << (bits + 1) | (shifted & ((int64_t{2} << bits) - 1));
}

// Gives one more bit of fraction. Negation is by one's complement.
int64_t ApplyShape(int64_t sum, int64_t narrowed, const IntegerBias& bias, bool sticky) {
  const int64_t plain = 2 * narrowed + static_cast<int>(sticky && narrowed != 0);
  if (bias.shape == Shape::kIdentity && !bias.negate) return plain;
  if (sum == 0 || bias.shape == (sum > 0 ? Shape::kNegativePart : Shape::kPositivePart)) return 0;
  return bias.negate != (bias.shape == Shape::kMagnitude && sum < 0) ? ~(2 * narrowed) : plain;
}

template <int kBytes>
uint32_t Convert(int64_t accumulated, const IntegerBias& bias, IntegerConversion conversion) {
  constexpr int kBits = kBytes * kBitsPerByte;
  constexpr int64_t kLargest = (int64_t{1} << kBits) - 1;
  const int64_t sum = accumulated + bias.input;
  const int64_t shaped =
      ApplyShape(sum, Narrow(sum, bias.exponent, kBits), bias, conversion.sticky);
  // Halfwords have no zero point: its bits extend the multiplier, and only the half remains.
  const int64_t scaled = kBytes == 1 ? (shaped * bias.multiplier >> 12) + bias.offset
                                     : (shaped * (bias.multiplier << 8 | bias.offset >> 4) >> 20) +
                                           (bias.offset & 8) * 16;
  const int64_t limited = conversion.saturate ? std::clamp<int64_t>(scaled, 0, kLargest) : scaled;
  return (limited & kLargest) >> (4 * kBytes);
}

// Whether a read-out only picks eight bits of the sum, as each of the four that give an int32 does.
bool PicksByte(const IntegerBias& bias, IntegerConversion conversion) {
  return !conversion.halfwords && !conversion.saturate && bias.exponent <= 24 &&
         bias.multiplier == 2048 && bias.offset == 0 && bias.shape == Shape::kIdentity &&
         !bias.negate;
}

}  // namespace

void ReadOutIntegers(const IntegerSums& sums, const BiasTable& table, IntegerConversion conversion,
                     Tile& tile) {
  for (int column = 0; column < kColumns; ++column) {
    const IntegerBias bias = DecodeIntegerBias(table, column);
    const auto sum = [&](int i) { return int64_t{static_cast<int32_t>(sums[i])}; };
    if (PicksByte(bias, conversion)) {
      for (int i = column; i < kTileBytes; i += kColumns) {
        tile[i] = (sums[i] + bias.input) >> (24 - bias.exponent);
      }
    } else if (conversion.halfwords) {
      for (int i = column; i < kTileBytes; i += 2 * kColumns) {
        const uint32_t halfword = Convert<2>(sum(i + kColumns) + (sum(i) >> 8), bias, conversion);
        tile[i] = halfword;
        tile[i + kColumns] = halfword >> 8;
      }
    } else {
      for (int i = column; i < kTileBytes; i += kColumns) {
        tile[i] = Convert<1>(sum(i), bias, conversion);
      }
    }
  }
}

}  // namespace hexkiln::emulator::hmx
