// Windows programs and DLLs, after Microsoft's "PE Format".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "doctor/formats/bytes.h"

namespace hexkiln::doctor {

// ARM64EC is Arm code for x64 processes. An ARM64X file holds both that and plain ARM64.
enum class PeMachine : uint8_t { kOther, kX86, kX64, kArm64, kArm64Ec, kArm64X };
std::string_view PeMachineName(PeMachine machine);
bool CanShareProcess(PeMachine a, PeMachine b);

// The views point into the file's bytes.
struct Pe {
  PeMachine machine = PeMachine::kOther;
  bool is_library = false;
  bool is_managed = false;  // .NET code, which may run on any machine
  std::optional<Release> file_version;
  std::vector<std::string_view> needed;
  std::vector<std::string_view> exports;
};

Result<Pe> ReadPe(std::string_view bytes);

}  // namespace hexkiln::doctor
