// Packets to words.
#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "isa/packet.h"

namespace hexkiln::isa {

// True if the operand's own field can hold `value`, with no extender.
bool FitsField(const OperandInfo& operand, int32_t value);

// Checks the range and alignment of each operand.
Status CheckOperands(const Instruction& instruction);

// Checks the packet and appends its words to `code`, in slot order. Branches keep their order, and
// so do stores. Adds an extender only where `extended` is set, and nops only where a packet is too
// short to end its loop.
Status Encode(const Packet& packet, std::vector<uint32_t>& code);

// What Encode would append, in bytes, for laying out code before branch targets are known.
int EncodedBytes(const Packet& packet);

}  // namespace hexkiln::isa
