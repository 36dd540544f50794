#include "isa/packet.h"

namespace hexkiln::isa {
namespace {

RegisterSet Controls(uint32_t mask) {
  constexpr uint32_t kPredicates = 1U << control::kPredicates;
  return {.c = mask & ~kPredicates, .p = static_cast<uint16_t>(mask & kPredicates ? 0b1111 : 0)};
}

}  // namespace

RegisterSet RegistersOf(OperandKind kind, int32_t number) {
  if (number < 0 || number >= 32) return {};
  const uint32_t one = 1U << number;
  const uint32_t pair = 3U << (number & ~1);
  switch (kind) {
    case OperandKind::kReg:
      return {.r = one};
    case OperandKind::kRegPair:
      return {.r = pair};
    case OperandKind::kPred:
      return {.p = static_cast<uint16_t>(one)};
    case OperandKind::kControl:
      return Controls(one);
    case OperandKind::kControlPair:
      return Controls(pair);
    case OperandKind::kModifier:
      return {.c = one << control::kM0};
    case OperandKind::kVec:
      return {.v = one};
    case OperandKind::kVecPair:
      return {.v = pair};
    case OperandKind::kVecPred:
      return {.q = static_cast<uint16_t>(one)};
    case OperandKind::kImm:
      break;
  }
  return {};
}

RegisterSet Reads(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  RegisterSet registers = info.implicit_reads;
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    if (operand.reads()) registers |= RegistersOf(operand.kind, instruction.operands[i]);
  }
  return registers;
}

RegisterSet Writes(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  RegisterSet registers = info.implicit_writes;
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    if (operand.writes()) registers |= RegistersOf(operand.kind, instruction.operands[i]);
  }
  return registers;
}

std::array<int32_t, 2> NewValues(const Instruction& producer) {
  const OpInfo& info = Info(producer.op);
  if (info.Is(kGather)) return {kVtmp, -1};
  if (producer.op == Op::V6_vshuff || producer.op == Op::V6_vdeal) {
    return {producer.operands[1], producer.operands[0]};
  }
  // Only the first result can be forwarded, and never an updated address.
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    if (!operand.writes() || i == info.memory.base) continue;
    const int32_t number = producer.operands[i];
    if (operand.kind == OperandKind::kVecPair) return {number, number ^ 1};
    if (operand.kind == OperandKind::kReg || operand.kind == OperandKind::kVec) return {number, -1};
    break;
  }
  return {-1, -1};
}

int WordCount(std::span<const Instruction> instructions) {
  int halves = 0;
  for (const Instruction& instruction : instructions) {
    halves += (Info(instruction.op).Is(kSubInstruction) ? 1 : 2) + (instruction.extended ? 2 : 0);
  }
  return (halves + 1) / 2;
}

}  // namespace hexkiln::isa
