#include <fstream>
#include <iterator>

#include "fastrpc/device.h"

namespace hexkiln::fastrpc {
namespace {

// Not ReadFile: what sysfs says of a file's size is not its length.
std::string ReadAttribute(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(4096, '\0');
  file.read(text.data(), std::ssize(text));
  text.resize(file.gcount());
  return text;
}

// The device tree's `compatible` is a list like "vendor,board\0qcom,sm8550\0".
const target::Soc* SocOfDeviceTree(const std::string& compatible) {
  constexpr std::string_view kVendor = "qcom,";
  for (size_t at = 0; (at = compatible.find(kVendor, at)) != std::string::npos;) {
    at += kVendor.size();
    if (const auto soc = target::FindSoc(compatible.c_str() + at)) return *soc;
  }
  return nullptr;
}

}  // namespace

std::optional<DeviceChoice> DetectNpu(const std::filesystem::path& root) {
  const std::filesystem::path soc0 = root / "sys/devices/soc0";
  const std::string compatible = ReadAttribute(root / "sys/firmware/devicetree/base/compatible");
  std::error_code ignored;
  // A container may show only one of these.
  const bool qualcomm = ReadAttribute(soc0 / "family").starts_with("Snapdragon") ||
                        compatible.find("qcom,") != std::string::npos ||
                        std::filesystem::exists(root / "dev/fastrpc-cdsp", ignored) ||
                        std::filesystem::exists(root / "dev/fastrpc-cdsp-secure", ignored);
  if (!qualcomm) return std::nullopt;

  int id = 0;
  std::ifstream(soc0 / "soc_id") >> id;
  const target::Soc* soc = target::FindSocByLinuxId(id);
  return DeviceChoice{DeviceChoice::Kind::kNpu, soc != nullptr ? soc : SocOfDeviceTree(compatible)};
}

}  // namespace hexkiln::fastrpc
