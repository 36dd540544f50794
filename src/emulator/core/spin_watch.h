// Recognises a loop that only waits, so that the host need not execute it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "emulator/core/clock.h"
#include "emulator/core/registers.h"

namespace hexkiln::emulator {

// If a thread comes back to a `pause` with the same registers, having changed nothing, it will
// keep doing so until one of the values that it loaded on the way changes.
class SpinWatch {
 public:
  struct Load {
    uint32_t address;
    uint32_t bytes;
    uint64_t value;
  };

  void NoteLoad(const Load& load) { loads_[count_++ % loads_.size()] = load; }

  // Call at each pause. `activity` changes whenever anything but loads may affect the loop.
  bool Repeats(uint32_t pc, const ScalarRegisters& registers, uint64_t activity, Cycle now) {
    const bool repeats =
        count_ <= loads_.size() && pc == pc_ && activity == activity_ && registers == registers_;
    period_ = now - paused_;
    if (repeats) return true;
    pc_ = pc;
    activity_ = activity;
    registers_ = registers;
    Restart(now);
    return false;
  }

  std::span<const Load> loads() const { return {loads_.data(), count_}; }

  // Skips the rounds that would have begun before `cycle`, and gives the start of the next.
  Cycle SkipTo(Cycle now, Cycle cycle) {
    if (cycle > now) now += (cycle - now + period_ - 1) / period_ * period_;
    Restart(now);
    return now;
  }

 private:
  void Restart(Cycle now) {
    count_ = 0;
    paused_ = now;
  }

  std::array<Load, 32> loads_{};
  size_t count_ = 0;
  uint32_t pc_ = 0;
  uint64_t activity_ = 0;
  ScalarRegisters registers_{};
  Cycle paused_ = 0;
  Cycle period_ = 1;
};

}  // namespace hexkiln::emulator
