// fp16 as HMX reads and writes it while USR bit 20 is clear: exponent 31 is an ordinary binade, so
// there is no infinity and no NaN. (Qualcomm's simulator, as probed by qwen-mobile.)
#pragma once

#include <cstdint>

#include "base/fp16.h"

namespace hexkiln::emulator::hmx {

inline constexpr float kLargestHalf = 131008.0f;  // 0x7fff, which IEEE code reads as NaN
inline constexpr uint16_t kHalfExponentMask = 0x7c00;
inline constexpr uint16_t kHalfExponentStep = 0x400;
// From here up, a value is converted at half its size and its exponent raised again.
inline constexpr float kHalvingThreshold = 32768.0f;

// `extra` holds `extra_bits` further low bits of the mantissa.
constexpr float DecodeHalf(uint16_t half, uint32_t extra = 0, int extra_bits = 0) {
  const uint32_t fields = ((half & 0x7fffu) << extra_bits | extra) << (13 - extra_bits);
  const bool subnormal = (half & kHalfExponentMask) == 0;
  // A subnormal borrows the smallest exponent's leading one and gives it back.
  const float magnitude = std::bit_cast<float>(fields + ((subnormal ? 113u : 112u) << 23)) -
                          (subnormal ? 0x1p-14f : 0.0f);
  return (half & 0x8000) != 0 ? -magnitude : magnitude;
}

// Rounds to nearest even. The magnitude must not exceed kLargestHalf.
constexpr uint16_t EncodeHalf(float value) {
  const bool large = value >= kHalvingThreshold || value <= -kHalvingThreshold;
  return large ? FloatToHalf(value / 2) + kHalfExponentStep : FloatToHalf(value);
}

}  // namespace hexkiln::emulator::hmx
