// Seeded random instructions and packets.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "isa/packet.h"

namespace hexkiln::test {

using Random = std::mt19937;

// Every operand in range, and often at the edge of it. Register numbers stay below `registers`
// where they can, so that a small number makes instructions clash and feed each other.
isa::Instruction RandomInstruction(isa::Op op, Random& random, int registers = 32);

// Adds what `instruction` cannot do without: the producers of its .new operands, the other half of
// its duplex, or its HMX partner. The packet may still break a rule.
isa::Packet WithCompanions(const isa::Instruction& instruction, Random& random);

// A legal packet around a random instance of `op`.
isa::Packet RandomPacketWith(isa::Op op, Random& random);

// Groups rows that have the same slots, pipes and flags. Drawing a group first and then a row makes
// rare kinds of instruction meet often.
std::vector<std::vector<isa::Op>> ByKind(const std::vector<isa::Op>& ops);

// The rows that a test wants.
template <class Predicate>
std::vector<isa::Op> OpsWhere(Predicate wanted) {
  std::vector<isa::Op> ops;
  for (const isa::OpInfo& info : isa::AllOps()) {
    if (info.op != isa::Op::A4_ext && wanted(info)) ops.push_back(info.op);
  }
  return ops;
}

}  // namespace hexkiln::test
