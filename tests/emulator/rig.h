// A machine with one thread, for tests that run a few packets and look at the outcome.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/core/machine.h"

namespace hexkiln::test {

// Assembles with llvm-mc, for v73 with HVX. Write HMX instructions with .word.
std::vector<uint32_t> Assemble(std::string_view text);

class Rig {
 public:
  static constexpr uint32_t kData = 0x1000'0000;  // DDR, zeroed
  static constexpr uint32_t kDataBytes = 4 << 20;
  static constexpr uint32_t kVtcm = 0xff00'0000;  // poisoned
  static constexpr uint32_t kVtcmBytes = 2 << 20;

  explicit Rig(const emulator::Options& options = {}, std::string_view soc = "SM8550",
               const emulator::Timing& timing = {});

  // Maps the code, followed by a return, and gives its address.
  uint32_t Load(std::span<const uint32_t> words);
  uint32_t Load(std::span<const isa::Packet> packets);
  uint32_t Load(std::string_view assembly) { return Load(Assemble(assembly)); }

  // Runs the code on `thread` and gives r0. Registers other than the arguments, r29 and r31 are as
  // the test or the last run left them. A stop is an error with the rule in its text.
  template <class Code>
  Result<uint32_t> Run(const Code& code, const std::vector<uint32_t>& arguments = {}) {
    return machine.Call(thread, Load(code), arguments);
  }

  // Another thread, which runs alongside the next Run.
  emulator::Thread& Spawn(uint32_t entry, const std::vector<uint32_t>& arguments = {});

  template <class T>
  std::span<T> At(uint32_t address, size_t count = 1) {
    return {reinterpret_cast<T*>(machine.memory().Peek(address, count * sizeof(T))), count};
  }

  emulator::Machine machine;
  emulator::Thread& thread;
};

}  // namespace hexkiln::test
