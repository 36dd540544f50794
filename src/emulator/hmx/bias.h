// The bias table, which tells a read-out what to do with each column of an accumulator. Its fields
// are those of Qualcomm's QEMU fork; npu-open, onnxsim and tilelang-hexagon confirm the main ones.
#pragma once

#include <array>
#include <cstdint>

#include "emulator/hmx/tile.h"
#include "target/soc.h"

namespace hexkiln::emulator::hmx {

// As it lies in memory: each column's low word, then each column's high word.
struct BiasTable {
  std::array<uint32_t, kColumns> low;
  std::array<uint32_t, kColumns> high;
};

// What is done to the sum before it is scaled.
enum class Shape { kIdentity, kNegativePart, kPositivePart, kMagnitude };

// With x = sum + input, out = x * (x > 0 ? above_zero : below_zero) + output. The two slopes hold
// the scale, the shape and the negation. Values are in the order of one pair of output rows.
struct FloatBias {
  using Lanes = std::array<float, kRowPairElements>;
  Lanes input;
  Lanes above_zero;
  Lanes below_zero;
  Lanes output;
};

FloatBias DecodeFloatBias(const BiasTable& table, target::Arch arch);

// One column's entry for an integer read-out.
struct IntegerBias {
  int32_t input;
  int exponent;
  int multiplier;  // 12 bits; 2048 is one
  int offset;      // 12 bits, in sixteenths of an output byte
  Shape shape;
  bool negate;
};

IntegerBias DecodeIntegerBias(const BiasTable& table, int column);

}  // namespace hexkiln::emulator::hmx
