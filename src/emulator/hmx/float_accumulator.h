// One 32 x 32 accumulator of fp16 products, in two numerics.
#pragma once

#include <cstdint>
#include <memory>

#include "emulator/hmx/bias.h"
#include "emulator/hmx/half.h"
#include "emulator/hmx/host_kernels.h"
#include "target/soc.h"

namespace hexkiln::emulator::hmx {

class FloatAccumulator {
 public:
  virtual ~FloatAccumulator() = default;

  virtual void Clear() = 0;
  // Adds the product of two fp16 tiles.
  virtual void Multiply(const uint8_t* activation, const uint8_t* weights) = 0;
  virtual void ReadOut(const FloatBias& bias, OutputRange range, uint8_t* tile) const = 0;
};

// The block floating point of the hardware, by the rules that qwen-mobile fitted bit for bit to
// Qualcomm's simulator for v73 to v81. Earlier generations get those of v73.
std::unique_ptr<FloatAccumulator> MakeExactAccumulator(target::Arch arch);

// Sums on the host's floating-point unit. For any K, a sum is within 2^-18 of the sum of the
// products' magnitudes, and it is the same on every host.
std::unique_ptr<FloatAccumulator> MakeFastAccumulator(const HostKernels& kernels);

}  // namespace hexkiln::emulator::hmx
