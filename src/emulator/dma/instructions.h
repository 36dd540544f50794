#pragma once

#include "emulator/core/step.h"

namespace hexkiln::emulator::dma {

// Null for an instruction that is not emulated.
Handler FindHandler(isa::Op op);

}  // namespace hexkiln::emulator::dma
