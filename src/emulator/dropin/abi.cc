#include "emulator/dropin/abi.h"

namespace hexkiln::emulator {
namespace {

// Not a string: handles are also closed at exit, after a thread's objects have been destroyed.
thread_local char last_reason[4096];

}  // namespace

void SetReason(std::string_view reason) noexcept {
  last_reason[reason.copy(last_reason, sizeof last_reason - 1)] = '\0';
}

}  // namespace hexkiln::emulator

const char* hexkiln_emulator_last_error() { return hexkiln::emulator::last_reason; }
