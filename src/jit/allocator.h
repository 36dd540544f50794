#pragma once

#include <span>

#include "base/result.h"
#include "jit/scheduler.h"

namespace hexkiln::jit {

// Puts real registers into the scheduled blocks, by linear scan over caller-saved registers.
// Never spills, since a qfloat value would not survive it on every chip: it fails instead.
Status AllocateRegisters(const Routine& routine, std::span<Schedule> blocks);

}  // namespace hexkiln::jit
