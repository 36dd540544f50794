// The inner loops that whole models spend their time in, once per kind of host. All sets give the
// same bits.
#pragma once

#include <cstdint>

#include "emulator/hmx/bias.h"
#include "emulator/hmx/half.h"

namespace hexkiln::emulator::hmx {

// A read-out keeps this many significant bits of a sum, and sets the last if it drops any.
inline constexpr int kReadOutBits = 15;
inline constexpr uint32_t kDroppedFloatBits = (1u << (24 - kReadOutBits)) - 1;

struct OutputRange {
  float lowest = -kLargestHalf;
  float highest = kLargestHalf;
};

struct HostKernels {
  // Sums the 32 products of each output from zero, in channel order, then adds that to `sums`,
  // which is laid out like an fp16 tile.
  void (*multiply_halves)(const uint8_t* activation, const uint8_t* weights, float* sums);
  void (*read_out_halves)(const float* sums, const FloatBias& bias, OutputRange range,
                          uint8_t* tile);
  // Unsigned channel-major activations times signed weights; `sums` is row after row, and wraps.
  void (*multiply_bytes)(const uint8_t* activation, const uint8_t* weights, uint32_t* sums);
};

const HostKernels& PortableKernels();

// Null unless the host has AVX2, FMA and F16C.
const HostKernels* Avx2Kernels();

inline const HostKernels& BestKernels() {
  return Avx2Kernels() != nullptr ? *Avx2Kernels() : PortableKernels();
}

}  // namespace hexkiln::emulator::hmx
