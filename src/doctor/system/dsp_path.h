// Where FastRPC looks for a file on the DSP's behalf. The rules are those of the open-source
// library (github.com/qualcomm/fastrpc, src/apps_std_imp.c); a vendor's build may differ.
#pragma once

#include <string>
#include <vector>

#include "doctor/system/launch.h"
#include "doctor/system/system.h"

namespace hexkiln::doctor {

struct DspPath {
  std::string variable;  // the one in force; empty if neither is set
  std::string value;
  std::vector<std::string> listed;    // by the variable
  std::vector<std::string> defaults;  // the board's folder, then the built-in ones
  bool board_is_guessed = false;      // so that the defaults hold every board of the image
};

DspPath ReadDspPath(const Root& root, const System& system, const Launch& launch);

// Each folder's `cdsp` comes before the folder itself.
std::vector<std::string> DspCandidates(const std::vector<std::string>& folders,
                                       std::string_view name);

}  // namespace hexkiln::doctor
