// A packet as steps, and what the cycle model needs to know of it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.h"
#include "emulator/core/step.h"
#include "emulator/timing/constants.h"

namespace hexkiln::emulator {

struct Branch {
  bool to_register = false;  // other than to return
  uint8_t taken_score = 3;   // a two-bit predictor

  int Cycles(bool taken, const CoreTiming& timing) {
    const bool foreseen = taken == (taken_score >= 2) && !(taken && to_register);
    taken_score += taken ? taken_score < 3 : -(taken_score > 0);
    return !foreseen ? timing.mispredict_cycles : taken ? timing.branch_cycles : 0;
  }
};

struct DecodedPacket {
  struct Latency {
    int result;  // a register, numbered as in registers.h
    int cycles;
  };

  uint32_t bytes = 0;
  std::vector<Step> steps;
  std::vector<int> sources;  // the registers that it waits for
  std::vector<Latency> results;
  int stall_cycles = 0;
  std::optional<Branch> branch;
  bool ends_loop = false;
  bool uses_hvx = false;
  bool stands_alone = false;  // it deals with other units or threads, which must be up to date
};

// Fails, naming the instruction, if one has no handler.
Result<DecodedPacket> BindPacket(const isa::Packet& packet, uint32_t address, const Timing& timing);

}  // namespace hexkiln::emulator
