#pragma once

#include <string_view>

#include "base/result.h"
#include "job.h"

namespace hexkiln::calibration {

struct Elapsed {
  double cycles;
  double ns;
};

// Runs the job on a fresh emulated chip at its highest clock, with every check on, and times the
// last of `runs`.
Result<Elapsed> RunOnDsp(std::string_view part, const Job& job, int runs = 1);

}  // namespace hexkiln::calibration
