// Generated code as a shared object, since only the DSP's loader hands out executable memory.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "target/soc.h"

namespace hexkiln::jit {

struct ImageSymbol {
  std::string_view name;
  uint32_t offset;  // into the text
  uint32_t bytes;
};

// An ELF file with no imports or relocations, in the two-segment layout that real loaders accept.
// It has no soname, by which a loader might take one image for another. The text starts on a
// vector boundary.
std::vector<uint8_t> WriteImage(std::span<const uint8_t> text, std::span<const ImageSymbol> symbols,
                                target::Arch arch);

}  // namespace hexkiln::jit
