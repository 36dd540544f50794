// Gives each instruction of a packet a slot.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "isa/packet.h"

namespace hexkiln::isa {

struct SlotAssignment {
  std::string_view broken_rule;             // empty if the instructions fit
  std::array<uint8_t, kSlotCount> order{};  // their indices, from the highest slot down
};

enum class Order {
  kProgram,  // only branches and stores keep their order
  kNoshuf,   // and loads keep theirs among the stores
  kAddress,  // all do: the words are already laid out
};

SlotAssignment AssignSlots(std::span<const Instruction> instructions, Order order);

}  // namespace hexkiln::isa
