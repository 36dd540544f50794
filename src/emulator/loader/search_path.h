// Where the host looks when the DSP's loader asks it for a file. The rules are those of
// src/apps_std_imp.c in qualcomm/fastrpc.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::emulator {

// The paths at which `name` is sought, in order, given the environment at this moment.
std::vector<std::filesystem::path> DspFileCandidates(std::string_view name);

// The first candidate that can be read. The error lists where it looked.
Result<std::vector<uint8_t>> ReadDspLibrary(std::string_view name);

}  // namespace hexkiln::emulator
