#pragma once

#include <vector>

#include "base/result.h"
#include "emulator/core/action.h"

namespace hexkiln::emulator {

// Steps that, run in order, do what the packet's actions do at once.
Result<std::vector<Step>> Arrange(const isa::Packet& packet, std::vector<Action> actions);

}  // namespace hexkiln::emulator
