#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace hexkiln::emulator {

struct Options {
  // Whether a hazard stops the program. If not, it carries on as a chip would.
  bool stop_on_hazard = true;
  // Other than 0, varies how threads interleave and when transfers complete.
  uint64_t seed = 0;
  // A call that executes more packets than this has run away.
  uint64_t max_packets = 2'000'000'000;
  // HMX sums as the hardware does, bit for bit, rather than with the host's fp32 arithmetic.
  bool exact_hmx = false;
  // Prints what the DSP logs, on standard error.
  bool log = false;
  // Imports that the loader pretends not to have, as some firmware does not.
  std::vector<std::string> hidden_imports;
};

// "hazards=stop|chip,seed=N,max-packets=N,hmx=fast|exact,log=off|on,hide=IMPORT"; later keys win.
Result<Options> ParseOptions(std::string_view text);
// The same from HEXKILN_EMULATOR.
Result<Options> OptionsFromEnvironment();

}  // namespace hexkiln::emulator
