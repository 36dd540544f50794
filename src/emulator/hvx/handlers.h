// The HVX unit.
#pragma once

#include "emulator/core/step.h"

namespace hexkiln::emulator::hvx {

// The host's instructions that a handler may use. Results do not depend on it.
enum class Simd : uint8_t { kBaseline, kAvx2 };

Simd BestSimd();

// Null unless `op` is an HVX instruction that the emulator knows.
Handler FindHandler(isa::Op op, Simd simd = BestSimd());

}  // namespace hexkiln::emulator::hvx
