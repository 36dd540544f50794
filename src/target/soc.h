// Snapdragon and Dragonwing chips, and what the compute DSP of each can do.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hexkiln::target {

// A Hexagon generation. The values are those of ELF e_flags and of FastRPC's capability query.
enum class Arch : uint8_t {
  kUnknown = 0,
  kV66 = 0x66,
  kV68 = 0x68,
  kV69 = 0x69,
  kV73 = 0x73,
  kV75 = 0x75,
  kV79 = 0x79,
  kV81 = 0x81,
};

// "v73", or "unknown".
std::string ArchName(Arch arch);

enum class Support : uint8_t { kUnknown, kNo, kPartial, kYes };

// What public sources say of a chip. Zero and kUnknown mean that they are silent.
struct Soc {
  std::string_view part;  // "SM8550"
  std::string_view name;
  Arch arch;
  int vtcm_mb;
  Support fp16;
  std::array<int, 2> qnn_models;  // QNN's soc_model
  std::array<int, 3> linux_ids;   // /sys/devices/soc0/soc_id
  Support hmx = Support::kYes;
};

std::span<const Soc> AllSocs();

// By part number, in any letter case.
Result<const Soc*> FindSoc(std::string_view part);

// Null if no known chip has that id.
const Soc* FindSocByLinuxId(int id);

}  // namespace hexkiln::target
