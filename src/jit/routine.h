// A routine on virtual registers: what the builder writes, and the scheduler and allocator read.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/packet.h"

namespace hexkiln::jit {

// An index into Routine::registers.
using VirtualReg = int32_t;
inline constexpr VirtualReg kNoReg = -1;

enum class RegFile : uint8_t { kScalar, kVector, kVectorPred };

struct RegInfo {
  RegFile file;
  int fixed = -1;  // the real register, where the calling convention dictates one
  // The two halves of a vector pair are allocated together; an instruction names the low one.
  VirtualReg high_half = kNoReg;
  VirtualReg low_half = kNoReg;
};

// Straight-line code. Its loads and stores touch different memory, so they may be reordered.
struct Block {
  std::vector<isa::Instruction> code;
  bool pins_last = false;  // the last instruction (a loop set-up or the return) stays last
  int loop_start = -1;     // if this block ends a hardware loop, the loop's first block
  int loop_level = 0;      // 0 for loop0, 1 for loop1
  int64_t executions = 1;  // in one call
};

// Labels count the blocks, then the tables.
struct Routine {
  std::vector<RegInfo> registers;
  std::vector<Block> blocks;
  std::vector<std::vector<uint8_t>> tables;
};

// Calls visit(reg, operand_info) for each register that the instruction names.
template <class Visit>
void ForEachRegister(const Routine& routine, const isa::Instruction& instruction, Visit visit) {
  const isa::OpInfo& info = isa::Info(instruction.op);
  for (int i = 0; i < info.operand_count; ++i) {
    const isa::OperandInfo& operand = info.operand[i];
    if (operand.kind == isa::OperandKind::kImm) continue;
    const VirtualReg reg = instruction.operands[i];
    visit(reg, operand);
    if (operand.kind == isa::OperandKind::kVecPair)
      visit(routine.registers[reg].high_half, operand);
  }
}

}  // namespace hexkiln::jit
