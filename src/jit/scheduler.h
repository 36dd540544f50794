#pragma once

#include <vector>

#include "jit/routine.h"

namespace hexkiln::jit {

struct Schedule {
  std::vector<isa::Packet> packets;
  int stalls = 0;  // turns in which nothing was ready
};

// Packs a block into packets, oldest instruction first, filling stalls and spare slots with
// later ones from at most `window` ahead. A wider window is faster and needs more registers.
Schedule SchedulePackets(const Routine& routine, const Block& block, int window);

}  // namespace hexkiln::jit
