// Where the host looks when the DSP's loader asks it for a file. The rules are those of
// src/apps_std_imp.c in qualcomm/fastrpc.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::emulator {

// The first file of that name that can be read, given the environment at this moment.
Result<std::vector<uint8_t>> ReadDspLibrary(std::string_view name);

}  // namespace hexkiln::emulator
