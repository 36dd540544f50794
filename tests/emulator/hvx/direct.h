// Calls a handler with no packet around it, which is quick enough for millions of lanes.
#pragma once

#include <cstddef>
#include <vector>

#include "emulator/core/thread.h"
#include "emulator/hvx/handlers.h"

namespace hexkiln::emulator::hvx {

// Every kind of handler that this host can run.
inline std::vector<Simd> HostSimds() {
  if (BestSimd() == Simd::kBaseline) return {Simd::kBaseline};
  return {Simd::kBaseline, BestSimd()};
}

// Operand n is register 2n of its kind, or predicate n. Immediates are `immediate`.
inline void RunDirectly(Thread& thread, isa::Op op, Simd simd, uint32_t immediate = 0) {
  Registers& registers = thread.registers;
  const auto at = [&](const auto& place, uint32_t constant = 0) {
    return Operand{static_cast<uint32_t>(reinterpret_cast<const std::byte*>(&place) -
                                         reinterpret_cast<const std::byte*>(&registers)),
                   constant};
  };
  Step step{.op = op};
  int n = 0;
  for (const isa::OperandInfo& operand : isa::Info(op).operands()) {
    using enum isa::OperandKind;
    if (operand.kind == kPred) continue;
    if (operand.kind == kImm) {
      step.operands[n] = at(registers.zero, immediate % (1u << operand.bits));
    } else if (operand.kind == kVecPred) {
      step.operands[n] = at(registers.q[n]);
    } else if (operand.kind == kVec || operand.kind == kVecPair) {
      step.operands[n] = at(registers.v[2 * n]);
    } else {
      step.operands[n] = at(registers.r[2 * n]);
    }
    ++n;
  }
  FindHandler(op, simd)(thread, step);
}

}  // namespace hexkiln::emulator::hvx
