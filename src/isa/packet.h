// Instructions and packets, as the decoder gives them and the encoder takes them.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "isa/info.h"

namespace hexkiln::isa {

inline constexpr int kMaxPacketWords = 4;
inline constexpr int kSlotCount = 4;

// `{Op::A2_addi, {1, 2, -8}}` is r1 = add(r2,#-8).
struct Instruction {
  Op op = Op::A2_nop;
  // In order of first appearance in the syntax. An immediate is its whole value, scaled and
  // extended; a branch target is in bytes from the start of the packet; Nt.new is the register.
  std::array<int32_t, kMaxOperands> operands{};
  bool extended = false;  // a constant extender word precedes it

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

// The registers that an instruction may read or write, implicit ones included. Reads include
// those made through .new, and writes those of a .tmp load. The sticky bits of USR do not count.
RegisterSet Reads(const Instruction& instruction);
RegisterSet Writes(const Instruction& instruction);

// The registers that one operand names.
RegisterSet RegistersOf(OperandKind kind, int32_t number);

// The registers of an instruction that another may read as Nt.new or Os.new, indexed by the lowest
// bit of that operand's field; -1 where there is none.
std::array<int32_t, 2> NewValues(const Instruction& producer);

// Instructions that issue together: all read, then all write.
struct Packet {
  // Decoded packets are in address order, which is from the highest slot down. A duplex is two.
  std::array<Instruction, kSlotCount> instruction{};
  uint8_t count = 0;
  bool end_loop0 = false;
  bool end_loop1 = false;
  bool mem_noshuf = false;  // a store comes before a load, which sees what it stored

  std::span<const Instruction> instructions() const { return {instruction.data(), count}; }

  // False if the packet already has four.
  bool Add(const Instruction& next) {
    if (count == kSlotCount) return false;
    instruction[count++] = next;
    return true;
  }

  friend bool operator==(const Packet&, const Packet&) = default;
};

// The words that instructions take, with extenders; two halves of a duplex share one.
int WordCount(std::span<const Instruction> instructions);

inline int SizeBytes(const Packet& packet) { return 4 * WordCount(packet.instructions()); }

}  // namespace hexkiln::isa
