// Why the emulator stops a program.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hexkiln::emulator {

// Thrown by Thread::Fault and its like, and caught by Machine::Call: it never leaves the emulator.
struct Stop {
  std::string rule;     // such as "misaligned"; docs/emulator.md lists them
  std::string details;  // the values and what is wrong with them
  bool is_hazard = false;
  std::string thread;
  uint32_t address = 0;  // of the packet
  std::string symbol;
  std::string disassembly;

  std::string ToText() const;
};

}  // namespace hexkiln::emulator
