#include "isa/random_code.h"

#include <stdexcept>

#include "isa/encode.h"
#include "isa/word.h"

namespace hexkiln::test {
namespace {

using namespace isa;

int32_t RandomImmediate(const OperandInfo& operand, Random& random) {
  const uint32_t sign = 1U << (operand.bits - 1);
  const uint32_t edges[] = {0, 1, sign - 1, sign, ~0U};
  const uint32_t field = random() % 4 == 0 ? edges[random() % std::size(edges)] : random();
  const int unused = 32 - operand.bits;
  const uint32_t high = field << unused;
  return (operand.is_signed ? static_cast<int32_t>(high) >> unused : high >> unused)
         << operand.shift;
}

int32_t RandomRegister(const OperandInfo& operand, Random& random, int registers) {
  while (true) {
    int32_t number = random() % registers;
    if (operand.kind == OperandKind::kVecPair && random() % 8 != 0) number &= ~1;
    if (FitsField(operand, number)) return number;
  }
}

}  // namespace

Instruction RandomInstruction(Op op, Random& random, int registers) {
  const OpInfo& info = Info(op);
  Instruction instruction{op};
  instruction.extended =
      info.Is(kNeedsExtender) || (info.extendable != kNoOperand && random() % 4 == 0);
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    if (operand.kind != OperandKind::kImm) {
      instruction.operands[i] = RandomRegister(operand, random, registers);
    } else if (instruction.extended && operand.extendable) {
      instruction.operands[i] = random() & (operand.pc_relative ? ~3U : ~0U);
    } else {
      instruction.operands[i] = RandomImmediate(operand, random);
    }
  }
  return instruction;
}

Packet WithCompanions(const Instruction& instruction, Random& random) {
  const OpInfo& info = Info(instruction.op);
  Packet packet;
  const auto add_writer = [&](Op op, int32_t number) {
    Instruction writer = RandomInstruction(op, random);
    writer.operands[0] = number;
    packet.Add(writer);
  };
  const int predicate = GuardOf(instruction).predicate;
  if (info.Is(kPredicateNew) && predicate >= 0) add_writer(Op::C2_cmpgt, predicate);
  for (int i = 0; i < info.operand_count; ++i) {
    if (!IsNewValue(info.operand[i])) continue;
    add_writer(info.unit == Unit::kHvx ? Op::V6_vxor : Op::A2_xor, instruction.operands[i]);
  }
  if (info.Is(kHmxActivation)) packet.Add(RandomInstruction(Op::Mx_weight_hf, random));
  if (info.Is(kHmxWeight)) packet.Add(RandomInstruction(Op::Mx_act_hf, random));
  if (info.Is(kSubInstruction) && !instruction.extended) {
    packet.Add(RandomInstruction(Op::SA1_tfr, random));
  }
  packet.Add(instruction);
  if (info.Is(kSubInstruction) && instruction.extended) {
    packet.Add(RandomInstruction(Op::SA1_tfr, random));
  }
  return packet;
}

std::vector<std::vector<Op>> ByKind(const std::vector<Op>& ops) {
  std::map<std::tuple<int, HvxPipes, uint32_t>, size_t> index;
  std::vector<std::vector<Op>> kinds;
  for (const Op op : ops) {
    const OpInfo& info = Info(op);
    const uint32_t flags = info.flags & ~(kNegated | kHintTaken | kNeedsExtender);
    const auto [entry, is_new] = index.try_emplace({info.slots, info.pipes, flags}, kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[entry->second].push_back(op);
  }
  return kinds;
}

Packet RandomPacketWith(Op op, Random& random) {
  Status status;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const Packet packet = WithCompanions(RandomInstruction(op, random), random);
    std::vector<uint32_t> words;
    status = Encode(packet, words);
    if (status) return packet;
  }
  throw std::runtime_error(fmt::format("{}: {}", Info(op).name, status.error().message));
}

}  // namespace hexkiln::test
