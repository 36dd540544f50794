// The code in a Hexagon ELF file: an object, a program or a shared library.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace hexkiln::isa {

// Several times the largest DSP libraries.
inline constexpr uint64_t kMaxElfBytes = uint64_t{1} << 30;
inline constexpr uint64_t kMaxCodeBytes = uint64_t{64} << 20;
inline constexpr size_t kMaxNameBytes = 1024;  // longer names are cut

// An executable section, or an executable segment where the file has no sections.
struct Code {
  std::string name;
  uint32_t address = 0;
  std::vector<uint32_t> words;
  std::map<uint32_t, std::string> symbols;      // by address
  std::map<uint32_t, std::string> relocations;  // objects only: what the word will refer to
};

Result<std::vector<Code>> ReadCode(std::span<const uint8_t> file);

}  // namespace hexkiln::isa
