#pragma once

#include <string>

#include "emulator/services/service.h"

namespace hexkiln::emulator {

// The va_list of the current service. Hexagon passes every unnamed argument on the stack.
inline Address UnnamedArguments(const Thread& thread) { return thread.registers.r[29]; }

// Formats as the guest's printf would.
std::string Printf(Thread& thread, Address format, Address arguments);

}  // namespace hexkiln::emulator
