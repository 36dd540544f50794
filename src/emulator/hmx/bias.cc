#include "emulator/hmx/bias.h"

#include "emulator/hmx/half.h"

namespace hexkiln::emulator::hmx {
namespace {

constexpr uint32_t Bits(uint32_t word, int high, int low) {
  return (word >> low) & ((2u << (high - low)) - 1);
}

float SlopeAboveZero(Shape shape) { return shape == Shape::kNegativePart ? 0 : 1; }

float SlopeBelowZero(Shape shape) {
  if (shape == Shape::kMagnitude) return -1;
  return shape == Shape::kPositivePart ? 0 : 1;
}

}  // namespace

FloatBias DecodeFloatBias(const BiasTable& table, target::Arch arch) {
  FloatBias bias;
  for (int column = 0; column < kColumns; ++column) {
    const uint32_t low = table.low[column];
    const uint32_t high = table.high[column];
    // v69 adds the output bias to the bare sum (onnxsim, on an SM8475).
    float scale = arch < target::Arch::kV73 ? 1 : DecodeHalf(Bits(low, 15, 0), Bits(high, 3, 0), 4);
    if (Bits(high, 10, 10) != 0) scale = -scale;
    const auto shape = static_cast<Shape>(Bits(high, 9, 8));
    for (const int lane : {HalfIndex(0, column), HalfIndex(1, column)}) {
      bias.input[lane] = DecodeHalf(Bits(high, 31, 16), Bits(high, 15, 11), 5);
      bias.above_zero[lane] = scale * SlopeAboveZero(shape);
      bias.below_zero[lane] = scale * SlopeBelowZero(shape);
      // Adding zero turns -0 into +0, the sign of every zero sum.
      bias.output[lane] = DecodeHalf(Bits(low, 31, 16), Bits(high, 7, 4), 4) + 0.0f;
    }
  }
  return bias;
}

IntegerBias DecodeIntegerBias(const BiasTable& table, int column) {
  const uint32_t low = table.low[column];
  return {
      .input = static_cast<int32_t>(table.high[column]),
      .exponent = static_cast<int>(Bits(low, 14, 10)),
      .multiplier =
          static_cast<int>(Bits(~low, 16, 16) << 11 | Bits(low, 9, 0) << 1 | Bits(low, 31, 31)),
      .offset = static_cast<int>(Bits(low, 30, 19)),
      .shape = static_cast<Shape>(Bits(low, 18, 17)),
      .negate = Bits(low, 15, 15) != 0,
  };
}

}  // namespace hexkiln::emulator::hmx
