#include "emulator/core/action.h"

namespace hexkiln::emulator {

Argument Argument::Of(const isa::Instruction& instruction, int index, uint32_t address) {
  using enum isa::OperandKind;
  const isa::OperandInfo& info = isa::Info(instruction.op).operand[index];
  const int value = instruction.operands[index];
  if (info.kind == kImm) return Constant(value + (info.pc_relative ? address : 0));
  int first = 0;
  switch (info.kind) {
    case kPred:
      first = kFirstPredicate;
      break;
    case kControl:
    case kControlPair:
      first = kFirstControl;
      break;
    case kModifier:
      first = kFirstControl + isa::control::kM0;
      break;
    case kVec:
    case kVecPair:
      first = value == isa::kVtmp ? kVtmpRegister - value : kFirstVector;
      break;
    case kVecPred:
      first = kFirstVectorPredicate;
      break;
    default:
      break;
  }
  const bool is_pair = info.kind == kRegPair || info.kind == kControlPair || info.kind == kVecPair;
  return {{first + value, first + (value ^ 1)},
          is_pair ? 2 : 1,
          0,
          0,
          info.reads(),
          info.writes(),
          info.is_new};
}

}  // namespace hexkiln::emulator
