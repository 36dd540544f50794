// Figures published from real chips, each beside what the cycle model gives for a like loop.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace hexkiln::calibration {

struct Row {
  std::string name;
  double published;
  double modelled;
  double tolerance;  // relative; 0 for a prediction, which no constant was fitted to

  double Error() const { return modelled / published - 1; }
};

struct Table {
  std::string title;
  std::vector<Row> rows;
};

Result<std::vector<Table>> Calibrate();

}  // namespace hexkiln::calibration
