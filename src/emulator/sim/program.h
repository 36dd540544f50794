// Runs a static Hexagon program, with as much of Linux as test programs need: write and exit.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/result.h"
#include "emulator/core/options.h"
#include "target/soc.h"

namespace hexkiln::emulator {

// Such a program finds all of VTCM here, and holds a powered HMX unit.
inline constexpr uint32_t kProgramVtcm = 0xff00'0000;

struct ProgramEnd {
  int status = 0;
  uint64_t packets = 0;
  uint64_t cycles = 0;
  double microseconds = 0;
};

// Takes what the program writes to stream 1 or 2. False if that failed.
using ProgramOutput = std::function<bool(int stream, std::span<const uint8_t> bytes)>;

// A file that is no such program is bad input; a fault or a hazard is a failure.
Result<ProgramEnd> RunProgram(std::span<const uint8_t> file, const target::Soc& soc,
                              const Options& options, const ProgramOutput& output);

}  // namespace hexkiln::emulator
