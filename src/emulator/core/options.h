#pragma once

#include <cstdint>

#include "base/result.h"

namespace hexkiln::emulator {

struct Options {
  // Whether a hazard stops the program. If not, it carries on as a chip would.
  bool stop_on_hazard = true;
  // Other than 0, varies how threads interleave and when transfers complete.
  uint64_t seed = 0;
  // A call that executes more packets than this has run away.
  uint64_t max_packets = 4'000'000'000;
  // HMX sums as the hardware does, bit for bit, rather than with the host's fp32 arithmetic.
  bool exact_hmx = false;
};

// The defaults, changed by HEXKILN_EMULATOR:
// "hazards=stop|chip,seed=N,max-packets=N,hmx=fast|exact".
Result<Options> OptionsFromEnvironment();
Result<Options> ParseOptions(std::string_view text);

}  // namespace hexkiln::emulator
