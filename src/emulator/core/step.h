// An instruction, decoded once and bound to the function that executes it.
#pragma once

#include <array>
#include <cstdint>

#include "isa/packet.h"

namespace hexkiln::emulator {

class Thread;
struct Step;

// Executes a step. A handler reads all its sources and then writes its results, in place: the
// decoder has ordered the packet's steps, and set values aside where no order would do, so that
// each sees what the architecture promises, .new, .cur and .tmp included. A result may be the same
// register as a source. Memory accesses keep their order in the packet, so an HMX activation runs
// before its weight.
using Handler = void (*)(Thread&, const Step&);

// Read with Thread::Word or Thread::At. The halves of a pair are adjacent, the low one first.
struct Operand {
  uint32_t offset;    // into Registers; for an immediate, of a register that is always zero
  uint32_t constant;  // the immediate, or zero
};

struct Step {
  Handler run;
  // In isa::Instruction's order, but without the Pu of `if (Pu)`: the core tests that, so a
  // conditional form has the handler of the plain one. The Qv of `if (Qv)` stays.
  std::array<Operand, isa::kMaxOperands> operands;
  isa::Op op;

  // The rest is the core's own; see chain.h.
  uint16_t condition;  // the offset of Pu
  bool is_timed;       // it needs the thread's `now` and `pc` to be right
  uint16_t cycles;     // since the timed step before it
  uint32_t pc;
  Handler if_taken;
  Handler unit_handler;

  const Operand& operator[](int index) const { return operands[index]; }
};

// The handler of an HVX, HMX or DMA instruction, or null if it has none.
Handler FindUnitHandler(const isa::Instruction& instruction);

}  // namespace hexkiln::emulator
