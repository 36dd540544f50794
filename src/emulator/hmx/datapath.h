// The state and arithmetic of the matrix unit, with no notion of time, threads or addresses.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "emulator/hmx/bias.h"
#include "emulator/hmx/float_accumulator.h"
#include "emulator/hmx/integer_read_out.h"
#include "emulator/hmx/operands.h"

namespace hexkiln::emulator::hmx {

inline constexpr int kMaxBiasBanks = 4;

// The bytes that a Multiply's addresses lead to.
struct MultiplyData {
  const uint8_t* activation;
  const uint8_t* second_tile;  // read only with a row offset
  std::span<const uint8_t> weights;
};

class Datapath {
 public:
  Datapath(target::Arch arch, bool exact, const HostKernels& kernels = BestKernels());

  void ClearIntegers();
  void ClearFloats();
  void SwapAccumulators() { current_ ^= 1; }

  // Products whose weights lie past the end of the data are dropped.
  void Accumulate(const Multiply& multiply, const MultiplyData& data);

  const BiasTable& bias(int bank) const { return banks_[bank].table; }
  // Takes the low words, and the high words too if `bytes` holds them.
  void LoadBias(int bank, std::span<const uint8_t> bytes);

  // These fill the convert buffer. Without `retain` they then clear the current accumulator and
  // select the other.
  void ConvertFloats(int bank, OutputRange range, bool retain);
  void ConvertIntegers(int bank, IntegerConversion conversion, bool retain);

  // Writes the convert buffer out as a tile.
  void Store(ByteLayout layout, uint8_t* tile) const;

 private:
  struct Bank {
    BiasTable table{};
    std::optional<FloatBias> decoded;
  };

  target::Arch arch_;
  const HostKernels& kernels_;
  std::array<std::unique_ptr<FloatAccumulator>, 2> floats_;
  std::array<IntegerSums, 2> integers_{};
  int current_ = 0;  // one selector serves both kinds, as in QEMU
  std::array<Bank, kMaxBiasBanks> banks_;
  Tile converted_{};
  ByteLayout converted_layout_ = ByteLayout::kInterleaved;
};

}  // namespace hexkiln::emulator::hmx
