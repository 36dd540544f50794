// Joins the core to the units that execute everything but scalar instructions.
#include "emulator/core/step.h"
#include "emulator/dma/instructions.h"
#include "emulator/hmx/instructions.h"
#include "emulator/hvx/handlers.h"

namespace hexkiln::emulator {

Handler FindUnitHandler(const isa::Instruction& instruction) {
  switch (isa::Info(instruction.op).unit) {
    case isa::Unit::kHvx:
      return hvx::FindHandler(instruction.op);

    case isa::Unit::kHmx:
      return hmx::FindHandler(instruction.op);

    case isa::Unit::kDma:
      return dma::FindHandler(instruction.op);

    case isa::Unit::kScalar:
      break;
  }
  return nullptr;
}

}  // namespace hexkiln::emulator
