// The matrix unit as threads see it: who may use it, where its operands may lie, and in what order.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "emulator/core/thread.h"
#include "emulator/hmx/datapath.h"
#include "emulator/hmx/queue.h"

namespace hexkiln::emulator::hmx {

enum class Sums : uint8_t { kIntegers, kFloats };

struct Conversion {
  Sums sums;
  bool retain = false;
  int bank = 0;
  OutputRange range;           // for floats
  IntegerConversion integers;  // for integers
};

// One per machine: Machine::Part<Unit>().
class Unit {
 public:
  explicit Unit(Machine& machine);

  void Clear(Thread& thread, Sums sums);
  void Swap(Thread& thread);
  void LatchActivation(ActivationForm form, Arguments arguments) { latched_ = {form, arguments}; }
  void Accumulate(Thread& thread, WeightForm form, Arguments arguments);
  void LoadBias(Thread& thread, uint32_t rs, uint32_t bytes);
  void StoreBias(Thread& thread, uint32_t rs, uint32_t bytes);
  void Convert(Thread& thread, const Conversion& conversion);
  void Store(Thread& thread, uint32_t address, ByteLayout layout);

  // The unit has gone back to the system, so another client may have changed its state.
  void Relinquish() { known_ = {}; }

  // Products done so far, in units of 32 x 32 x 32.
  uint64_t tiles() const { return tiles_; }

 private:
  struct Activation {
    ActivationForm form;
    Arguments arguments;
  };

  // What the program has set. The rest is left over from whoever had the unit before.
  struct Known {
    std::array<bool, 2> sums{};
    std::array<bool, kMaxBiasBanks> banks{};
    bool converted = false;
    const Thread* summing = nullptr;  // has multiplied, and not yet read out
  };

  void Admit(const Thread& thread) const;
  void RequireSums(const Thread& thread, Sums sums) const;
  void RequireBank(const Thread& thread, int bank) const;
  int BankOf(const Thread& thread, uint32_t rs, uint32_t bytes) const;
  int BankCount() const { return arch_ >= target::Arch::kV75 ? kMaxBiasBanks : 1; }

  target::Arch arch_;
  Datapath datapath_;
  Queue queue_;
  std::optional<Activation> latched_;
  Known known_;
  uint64_t tiles_ = 0;
};

}  // namespace hexkiln::emulator::hmx
