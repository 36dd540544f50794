#pragma once

#include <cstdint>

#include "target/soc.h"

namespace hexkiln::emulator {

// The VTCM of the emulated chip, which is assumed where no source gives it.
uint32_t VtcmBytes(const target::Soc& soc);

}  // namespace hexkiln::emulator
