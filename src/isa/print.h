// Assembly text, spelled as LLVM spells it.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "isa/packet.h"

namespace hexkiln::isa {

// "r0 = add(r1,#4)". Branch targets are shown as addresses, given that of the packet.
std::string ToText(const Instruction& instruction, uint32_t packet_address = 0);

// "{ r0 = add(r1,#4); v0 = vmem(r2++#1) }:endloop0"
std::string ToText(const Packet& packet, uint32_t address = 0);

// What follows the closing brace: ":endloop0", or nothing.
std::string Attributes(const Packet& packet);

// One word with no context: an instruction, a duplex if its parse bits say so, or a ".word".
std::string WordText(uint32_t word, uint32_t packet_address = 0);

// The packet at the start of `words`, legal or not.
std::string Disassemble(std::span<const uint32_t> words, uint32_t address = 0);

// "v3": the first register of a set that is not empty.
std::string FirstName(const RegisterSet& registers);

}  // namespace hexkiln::isa
