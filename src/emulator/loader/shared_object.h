// Reads a Hexagon shared object the way the DSP's loader does.
//
// A device answers every defect with the same code, 0x80000406. Here each has its own message, and
// only what has been seen to load on a device is accepted.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "target/soc.h"

namespace hexkiln::emulator {

inline constexpr uint32_t kLoaderPageBytes = 4096;
// For the file and for its size in memory. Qualcomm's largest skels are about 10 MiB.
inline constexpr uint32_t kMaxLibraryBytes = 256 << 20;

// All addresses are offsets from where the library is loaded.
struct SharedObject {
  struct Segment {
    uint32_t address = 0;
    uint32_t memory_bytes = 0;
    std::vector<uint8_t> contents;  // zeros follow, up to memory_bytes
  };

  struct Symbol {
    std::string name;
    uint32_t address = 0;
    uint32_t bytes = 0;
    bool exported = false;
  };

  struct Import {
    std::string name;
    bool weak = false;
  };

  // The word at `address` becomes `addend` plus the import's address, or else the load address.
  struct Relocation {
    uint32_t address = 0;
    uint32_t addend = 0;
    std::optional<uint32_t> import;  // an index into `imports`
  };

  target::Arch arch = target::Arch::kUnknown;
  Segment code;
  Segment data;
  std::vector<Symbol> symbols;  // by address; with the static ones if the file is not stripped
  std::vector<Import> imports;
  std::vector<Relocation> relocations;  // all inside `data`
  std::optional<uint32_t> init;
  std::optional<uint32_t> fini;
};

Result<SharedObject> ParseSharedObject(std::span<const uint8_t> file);

}  // namespace hexkiln::emulator
