// Which instructions may share a packet.
#pragma once

#include <span>

#include "base/result.h"
#include "isa/packet.h"

namespace hexkiln::isa {

// True if there are words, slots and HVX pipes for all, and none forbids the company of another.
// Looks only at `op` and `extended` and allocates nothing, so a scheduler may ask at every step.
// Give branches and stores in program order. An HMX activation or weight may still lack
// its partner, whose slot and word are kept free.
bool FitsPacket(std::span<const Instruction> instructions);

// Every rule, for instructions in program order: the above, and those on registers and loops.
Status CheckPacket(const Packet& packet);

}  // namespace hexkiln::isa
