// From 32-bit sums to bytes or halfwords, with the truncations of Qualcomm's QEMU fork. onnxsim
// measured the same formula for bytes on an SM8475.
#pragma once

#include <array>
#include <cstdint>

#include "emulator/hmx/bias.h"
#include "emulator/hmx/tile.h"

namespace hexkiln::emulator::hmx {

// Row after row.
using IntegerSums = std::array<uint32_t, kByteRows * kColumns>;

struct IntegerConversion {
  bool halfwords = false;  // `:2x1`: rows 2r and 2r + 1 are the low and high bytes of one row
  bool saturate = false;
  bool sticky = false;  // `cvt` puts a one below the bits that it keeps; `= acc` does not
};

// The result is channel-major.
void ReadOutIntegers(const IntegerSums& sums, const BiasTable& table, IntegerConversion conversion,
                     Tile& tile);

}  // namespace hexkiln::emulator::hmx
