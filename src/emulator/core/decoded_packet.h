// A packet as the run loop wants it.
#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "emulator/core/step.h"
#include "emulator/timing/constants.h"

namespace hexkiln::emulator {

struct DecodedPacket {
  struct Latency {
    uint16_t result;  // a register, numbered as in registers.h
    uint16_t cycles;
  };

  uint32_t address = 0;
  uint32_t next_address = 0;
  bool uses_hvx = false;
  bool may_branch = false;
  bool jumps_to_register = false;      // other than to return
  uint8_t taken_score = 3;             // a two-bit branch predictor
  DecodedPacket* successor = nullptr;  // what ran after it last time
  std::vector<Step> steps;
  std::vector<uint8_t> sources;  // the registers that it waits for
  std::vector<Latency> results;

  int BranchCycles(bool taken, const CoreTiming& timing) {
    const bool foreseen = taken == (taken_score >= 2) && !(taken && jumps_to_register);
    taken_score += taken ? taken_score < 3 : -(taken_score > 0);
    return !foreseen ? timing.mispredict_cycles : taken ? timing.branch_cycles : 0;
  }
};

// Fails, naming the instruction, if one has no handler.
Result<DecodedPacket> BindPacket(const isa::Packet& packet, uint32_t address, const Timing& timing);

}  // namespace hexkiln::emulator
