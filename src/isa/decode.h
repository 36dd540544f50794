// Words to packets. Any bits are safe to decode.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/result.h"
#include "isa/packet.h"

namespace hexkiln::isa {

// True for the last word of a packet.
bool EndsPacket(uint32_t word);

// The packet at the start of `words`; SizeBytes tells where the next begins. An unknown word or
// an illegal packet is an error that gives the rule.
Result<Packet> Decode(std::span<const uint32_t> words);

// The same without the packet rules, to show what an illegal packet holds.
Result<Packet> DecodeUnchecked(std::span<const uint32_t> words);

// One word with no context, whatever its parse bits. A new-value operand is left negative.
std::optional<Instruction> DecodeWord(uint32_t word);

// One word as a duplex, whatever its parse bits: slot 1, then slot 0.
std::optional<std::array<Instruction, 2>> DecodeDuplex(uint32_t word);

}  // namespace hexkiln::isa
