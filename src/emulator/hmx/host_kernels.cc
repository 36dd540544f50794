// Plain loops, shaped so that compilers vectorise them for any host.
#include "emulator/hmx/host_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace hexkiln::emulator::hmx {
namespace {

void MultiplyHalves(const uint8_t* activation, const uint8_t* weights, float* sums) {
  float weight[kChannels][kColumns];
  for (int k = 0; k < kChannels; ++k) {
    for (int c = 0; c < kColumns; ++c)
      weight[k][c] = DecodeHalf(LoadHalf(weights, HalfIndex(k, c)));
  }
  for (int row = 0; row < kHalfRows; row += 2) {
    float even[kColumns] = {};
    float odd[kColumns] = {};
    for (int k = 0; k < kChannels; ++k) {
      const float a_even = DecodeHalf(LoadHalf(activation, HalfIndex(row, k)));
      const float a_odd = DecodeHalf(LoadHalf(activation, HalfIndex(row + 1, k)));
      // Products of halves are exact in a float, so fusing these or not changes nothing.
      for (int c = 0; c < kColumns; ++c) {
        even[c] += a_even * weight[k][c];
        odd[c] += a_odd * weight[k][c];
      }
    }
    for (int c = 0; c < kColumns; ++c) {
      sums[HalfIndex(row, c)] += even[c];
      sums[HalfIndex(row + 1, c)] += odd[c];
    }
  }
}

void ReadOutHalves(const float* sums, const FloatBias& bias, OutputRange range, uint8_t* tile) {
  for (int i = 0; i < kHalfElements; ++i) {
    const int lane = i % kRowPairElements;
    const auto bits = std::bit_cast<uint32_t>(sums[i] + bias.input[lane]);
    const uint32_t sticky = (bits & kDroppedFloatBits) + kDroppedFloatBits;
    const auto x = std::bit_cast<float>((bits | sticky) & ~kDroppedFloatBits);
    const float slope = x > 0 ? bias.above_zero[lane] : bias.below_zero[lane];
    const float out = std::fma(x, slope, bias.output[lane]);
    StoreHalf(tile, i, EncodeHalf(std::clamp(out, range.lowest, range.highest)));
  }
}

void MultiplyBytes(const uint8_t* activation, const uint8_t* weights, uint32_t* sums) {
  int16_t weight[kColumns][kChannels];
  for (int k = 0; k < kChannels; ++k) {
    for (int c = 0; c < kColumns; ++c) {
      const int byte = weights[ByteIndex(ByteLayout::kInterleaved, k, c)];
      weight[c][k] = (byte ^ 0x80) - 0x80;
    }
  }
  for (int row = 0; row < kByteRows; ++row) {
    int16_t a[kChannels];
    std::copy_n(activation + row * kChannels, kChannels, a);
    for (int c = 0; c < kColumns; ++c) {
      int32_t sum = 0;
      for (int k = 0; k < kChannels; ++k) sum += a[k] * weight[c][k];
      sums[row * kColumns + c] += sum;
    }
  }
}

}  // namespace

const HostKernels& PortableKernels() {
  static constexpr HostKernels kKernels = {MultiplyHalves, ReadOutHalves, MultiplyBytes};
  return kKernels;
}

}  // namespace hexkiln::emulator::hmx
