// Which NPU to use: this machine's, or an emulated one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "target/soc.h"

namespace hexkiln::fastrpc {

struct DeviceChoice {
  enum class Kind { kNpu, kEmulator };

  // "npu", "emulator" (an SM8550) or "emulator:SOC", in any letter case.
  static Result<DeviceChoice> Parse(std::string_view text);

  // The NPU on a Qualcomm SoC, whether or not it works; elsewhere the emulated SM8550.
  static DeviceChoice Default();

  // "npu" or "emulator:SM8550", which Parse accepts.
  std::string Name() const;
  bool emulated() const { return kind == Kind::kEmulator; }
  bool operator==(const DeviceChoice&) const = default;

  Kind kind = Kind::kNpu;
  const target::Soc* soc = nullptr;  // null only for an NPU whose chip is not recognised
};

// This machine's NPU if it has a Qualcomm SoC. Loads no library.
std::optional<DeviceChoice> DetectNpu(const std::filesystem::path& root = "/");

// The NPU, if there is one, then each SoC of the emulator, if that is installed.
Result<std::vector<DeviceChoice>> ListDevices();

}  // namespace hexkiln::fastrpc
