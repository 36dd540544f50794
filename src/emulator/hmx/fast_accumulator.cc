#include <array>

#include "emulator/hmx/float_accumulator.h"

namespace hexkiln::emulator::hmx {
namespace {

// A product passes at most 31 roundings within its tile and 31 more among this many tiles, each of
// 2^-24, which keeps the error below 2^-18. Longer sums move on into doubles.
constexpr int kTilesInFloat = 32;

class FastAccumulator final : public FloatAccumulator {
 public:
  explicit FastAccumulator(const HostKernels& kernels) : kernels_(kernels) {}

  void Clear() override {
    recent_.fill(0);
    recent_tiles_ = 0;
    has_earlier_ = false;
  }

  void Multiply(const uint8_t* activation, const uint8_t* weights) override {
    if (recent_tiles_ == kTilesInFloat) Carry();
    kernels_.multiply_halves(activation, weights, recent_.data());
    ++recent_tiles_;
  }

  void ReadOut(const FloatBias& bias, OutputRange range, uint8_t* tile) const override {
    if (!has_earlier_) return kernels_.read_out_halves(recent_.data(), bias, range, tile);
    std::array<float, kHalfElements> total;
    for (int i = 0; i < kHalfElements; ++i) total[i] = static_cast<float>(earlier_[i] + recent_[i]);
    kernels_.read_out_halves(total.data(), bias, range, tile);
  }

 private:
  void Carry() {
    if (!has_earlier_) earlier_.fill(0);
    for (int i = 0; i < kHalfElements; ++i) earlier_[i] += recent_[i];
    Clear();
    has_earlier_ = true;
  }

  alignas(64) std::array<float, kHalfElements> recent_{};
  std::array<double, kHalfElements> earlier_{};
  const HostKernels& kernels_;
  int recent_tiles_ = 0;
  bool has_earlier_ = false;
};

}  // namespace

std::unique_ptr<FloatAccumulator> MakeFastAccumulator(const HostKernels& kernels) {
  return std::make_unique<FastAccumulator>(kernels);
}

}  // namespace hexkiln::emulator::hmx
