// Points a random packet's addresses at the bench's memory and its branches at the landings.
#pragma once

#include <vector>

#include "emulator/oracle/bench.h"
#include "isa/random_code.h"

namespace hexkiln::test {

// Sets the immediates that are addresses, and gives the packets that must run first.
std::vector<isa::Packet> AimPacket(isa::Packet& packet, const Bench& bench, Random& random);

// Sets the registers that are addresses. False if two instructions want one register to differ.
bool AimState(const isa::Packet& packet, const Site& site, const Bench& bench, Random& random,
              State& state);

}  // namespace hexkiln::test
