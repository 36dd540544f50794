#include "host/installation.h"

#include <fmt/ranges.h>

#include <cstdlib>

#include "base/c_boundary.h"
#include "base/text.h"

namespace hexkiln::host {
namespace {

template <class Call>
auto Try(Call call) -> Result<decltype(call())> {
  try {
    return call();
  } catch (const runtime::Exception& error) {
    return Failure({KindOf(error.status()), error.what()});
  }
}

Result<runtime::Device> Select(const std::string& name) {
  return Try([&] { return runtime::SelectDevice({{"device", name}}); });
}

}  // namespace

Result<std::map<std::string, std::string>> Paths() { return Try(runtime::Paths); }

Result<std::vector<runtime::Device>> Devices() { return Try(runtime::Devices); }

Result<runtime::Device> ChooseDevice(const std::string& name) {
  if (!name.empty()) return Select(name);
  const char* variable = std::getenv("HEXKILN_DEVICE");
  if (variable != nullptr && !Trim(variable).empty()) {
    return Within("HEXKILN_DEVICE", Select(variable));
  }
  const Result<runtime::Device> npu = Select("npu");
  return npu ? npu : Select("emulator");
}

std::string Describe(const runtime::Device& device) {
  std::vector<std::string> facts = {device.emulated ? "" : device.soc, device.product, device.arch};
  if (device.vtcm_mb > 0) facts.push_back(fmt::format("{} MB of VTCM", device.vtcm_mb));
  std::erase(facts, "");
  return facts.empty() ? device.name : fmt::format("{} ({})", device.name, fmt::join(facts, ", "));
}

}  // namespace hexkiln::host
