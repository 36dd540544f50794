#include "isa/rules.h"

#include <algorithm>
#include <bit>

#include "isa/print.h"
#include "isa/slots.h"
#include "isa/word.h"

namespace hexkiln::isa {
namespace {

constexpr RegisterSet kReadOnly{.c = 1U << control::kPc | 3U << control::kUpcycleLo |
                                     3U << control::kUtimerLo};
constexpr RegisterSet kLoop0{.c = 3U << control::kSa0};
constexpr RegisterSet kLoop1{.c = 3U << control::kSa1};
constexpr RegisterSet kUsr{.c = 1U << control::kUsr};

// What the rules ask of one instruction.
struct Facts {
  const Instruction* instruction;
  const OpInfo* info;
  RegisterSet writes;  // without a .tmp destination
  RegisterSet temporary;
  Guard guard;

  bool IsTransferToControl() const {
    return info->op == Op::A2_tfrrcr || info->op == Op::A4_tfrpcp;
  }
  // Other writes of one predicate are ANDed together and can be read with .new.
  bool WritesPredicateLate() const { return info->Is(kLatePredicate) || IsTransferToControl(); }
};

Facts FactsOf(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  Facts facts{&instruction, &info, Writes(instruction), {}, GuardOf(instruction)};
  if (info.Is(kTmp)) facts.temporary.v = std::exchange(facts.writes.v, 0);
  return facts;
}

Failure WrittenTwice(const RegisterSet& registers) {
  return BadInput("{} is written twice; a packet may write a register once", FirstName(registers));
}

// As in r1 = memw(r1++#4).
Status CheckOwnWrites(const Facts& facts) {
  RegisterSet written = facts.info->implicit_writes;
  for (int i = 0; i < facts.info->operand_count; ++i) {
    const OperandInfo& operand = facts.info->operand[i];
    if (!operand.writes()) continue;
    const RegisterSet next = RegistersOf(operand.kind, facts.instruction->operands[i]);
    if (!(written & next).empty()) return WrittenTwice(written & next);
    written |= next;
  }
  if (const RegisterSet fixed = written & kReadOnly; !fixed.empty()) {
    return BadInput("{} is read-only", FirstName(fixed));
  }
  return {};
}

Status CheckWritesOfPair(const Facts& a, const Facts& b) {
  RegisterSet both = a.writes & b.writes;
  if (!a.WritesPredicateLate() && !b.WritesPredicateLate()) both.p = 0;
  // Which of two guarded writes happens is known only at run time.
  const bool exclusive = a.guard.predicate >= 0 && b.guard.predicate >= 0 && a.guard != b.guard;
  if (exclusive) both = {};
  if (a.IsTransferToControl() && b.info->Is(kSetsOverflow)) both |= a.writes & kUsr;
  if (!both.empty()) return WrittenTwice(both);
  for (int i = 0; i < b.info->operand_count; ++i) {
    const OperandInfo& operand = b.info->operand[i];
    if (operand.access != Access::kReadWrite) continue;
    const RegisterSet lost = a.temporary & RegistersOf(operand.kind, b.instruction->operands[i]);
    if (!lost.empty()) return BadInput("{}.tmp may not be an accumulator", FirstName(lost));
  }
  return {};
}

Status CheckNewPredicate(const Facts& consumer, std::span<const Facts> all) {
  const int predicate = consumer.guard.predicate;
  if (!consumer.info->Is(kPredicateNew) || predicate < 0) return {};
  const auto produces = [&](const Facts& other) {
    return (other.writes.p >> predicate & 1) != 0 && !other.WritesPredicateLate();
  };
  if (std::ranges::any_of(all, produces)) return {};
  return BadInput("p{}.new has no producer; it needs a compare or predicate logic in its packet",
                  predicate);
}

Status CheckNewValue(const Facts& consumer, std::span<const Facts> all) {
  if (!consumer.info->Is(kNewValue)) return {};
  const int index =
      std::ranges::find_if(consumer.info->operand, IsNewValue) - consumer.info->operand.begin();
  const OperandInfo& operand = consumer.info->operand[index];
  const int32_t number = consumer.instruction->operands[index];
  std::string_view rule = "has no producer; it must be the first result of another instruction";
  // As in LLVM: beside a conditional .tmp load of the register, the conditions must be equal.
  const bool contested = std::ranges::any_of(all, [&](const Facts& other) {
    return other.info->Is(kTmp) && Produces(*other.instruction, operand, number) &&
           !other.guard.Covers(consumer.guard);
  });
  for (const Facts& producer : all) {
    if (!Produces(*producer.instruction, operand, number)) continue;
    if (contested ? producer.guard != consumer.guard : !producer.guard.Covers(consumer.guard)) {
      rule = "has a conditional producer; it must be read under the same condition";
    } else if (consumer.info->Is(kBranch) && producer.info->Is(kFloat)) {
      rule = "comes from floating point, which is too late for a new-value jump";
    } else {
      return {};
    }
  }
  return BadInput("{}.new {}",
                  number == kVtmp ? "vtmp" : FirstName(RegistersOf(operand.kind, number)), rule);
}

Status CheckLoopEnd(const Packet& packet, const Facts& facts) {
  if (!packet.end_loop0 && !packet.end_loop1) return {};
  if (facts.info->Is(kBranch)) return BadInput("a packet that ends a loop may not branch");
  const RegisterSet in_use =
      (packet.end_loop0 ? kLoop0 : RegisterSet{}) | (packet.end_loop1 ? kLoop1 : RegisterSet{});
  if (const RegisterSet clash = facts.writes & in_use; !clash.empty()) {
    return BadInput("{} is written by the packet that ends its loop", FirstName(clash));
  }
  return {};
}

}  // namespace

bool FitsPacket(std::span<const Instruction> instructions) {
  return AssignSlots(instructions, Order::kProgram).broken_rule.empty();
}

Status CheckPacket(const Packet& packet) {
  const Order order = packet.mem_noshuf ? Order::kNoshuf : Order::kProgram;
  const std::string_view rule = AssignSlots(packet.instructions(), order).broken_rule;
  if (!rule.empty()) return BadInput("{}", rule);

  std::array<Facts, kSlotCount> storage{};
  std::ranges::transform(packet.instructions(), storage.begin(), FactsOf);
  const std::span<const Facts> all(storage.data(), packet.count);
  uint32_t flags = 0;
  int sub_instructions = 0;
  for (const Facts& facts : all) {
    flags |= facts.info->flags;
    sub_instructions += facts.info->Is(kSubInstruction);
    if (facts.info->op == Op::A4_ext) return BadInput("set `extended` instead of adding an immext");
    HK_TRY(CheckOwnWrites(facts));
    for (const Facts& other : all) {
      if (&other != &facts) HK_TRY(CheckWritesOfPair(facts, other));
    }
    HK_TRY(CheckNewPredicate(facts, all));
    HK_TRY(CheckNewValue(facts, all));
    HK_TRY(CheckLoopEnd(packet, facts));
  }
  if (sub_instructions == 1)
    return BadInput("a sub-instruction needs the other half of its duplex");
  if (std::popcount(flags & (kHmxActivation | kHmxWeight)) == 1) {
    return BadInput("an HMX activation and its weight must share a packet");
  }
  return {};
}

}  // namespace hexkiln::isa
