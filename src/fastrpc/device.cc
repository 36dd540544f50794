#include "fastrpc/device.h"

#include "base/text.h"
#include "fastrpc/host_library.h"
#include "fastrpc/paths.h"

namespace hexkiln::fastrpc {
namespace {

constexpr std::string_view kDefaultEmulatedSoc = "SM8550";

Result<DeviceChoice> Emulated(std::string_view part) {
  return DeviceChoice{DeviceChoice::Kind::kEmulator, HK_TRY(target::FindSoc(part))};
}

}  // namespace

Result<DeviceChoice> DeviceChoice::Parse(std::string_view text) {
  const std::vector<std::string_view> fields = Split(text, ':');
  const std::string kind = fields.empty() ? "" : ToLower(Trim(fields[0]));
  if (kind == "npu" && fields.size() == 1) return DetectNpu().value_or(DeviceChoice{});
  if (kind == "emulator" && fields.size() <= 2) {
    return Emulated(fields.size() == 2 ? fields[1] : kDefaultEmulatedSoc);
  }
  return BadInput("unknown device '{}'; give npu, emulator or emulator:SOC", text);
}

DeviceChoice DeviceChoice::Default() {
  return DetectNpu().value_or(*Emulated(kDefaultEmulatedSoc));
}

std::string DeviceChoice::Name() const {
  return emulated() ? fmt::format("emulator:{}", soc->part) : "npu";
}

Result<std::vector<DeviceChoice>> ListDevices() {
  std::vector<DeviceChoice> devices;
  if (const std::optional<DeviceChoice> npu = DetectNpu()) devices.push_back(*npu);
  std::error_code ignored;
  if (!std::filesystem::exists(HK_TRY(EmulatorLibraryPath()), ignored)) return devices;
  const auto library = HK_TRY(HostLibrary::Load(DeviceChoice::Kind::kEmulator));
  for (int i = 0; const char* part = library->emulator->soc(i); ++i) {
    devices.push_back(HK_TRY(Emulated(part)));
  }
  return devices;
}

}  // namespace hexkiln::fastrpc
