#include "driver/entry/options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace hexkiln::driver {
namespace {

using fastrpc::DeviceChoice;

Status ParseCount(std::string_view text, int& count) {
  count = ParseNumber<int>(text).value_or(-1);
  if (count >= 0) return {};
  return BadInput("'{}' is not a whole number from 0 to {}", text, INT32_MAX);
}

Status ParseSwitch(std::string_view text, bool& on) {
  on = text == "1";
  if (on || text == "0") return {};
  return BadInput("'{}' is neither 0 nor 1", text);
}

struct OptionRule {
  std::string_view key;
  Status (*parse)(std::string_view value, ModelOptions& options);
};

constexpr OptionRule kRules[] = {
    {"device",
     [](std::string_view value, ModelOptions& options) {
       options.device = value;
       return Status();
     }},
    {"emulator_options",
     [](std::string_view value, ModelOptions& options) {
       options.emulator_options = value;
       return Status();
     }},
    {"print_passes",
     [](std::string_view value, ModelOptions& options) {
       return ParseSwitch(value, options.print_passes);
     }},
    {"vtcm_mb", [](std::string_view value,
                   ModelOptions& options) { return ParseCount(value, options.vtcm_mb); }},
};

Status Apply(const HexkilnOption& option, ModelOptions& options) {
  std::vector<std::string_view> keys;
  for (const OptionRule& rule : kRules) {
    if (EqualsIgnoringCase(rule.key, Trim(option.key))) {
      return Within(fmt::format("option {}", rule.key), rule.parse(Trim(option.value), options));
    }
    keys.push_back(rule.key);
  }
  return BadInput("unknown option '{}'; the options are {}", option.key, fmt::join(keys, ", "));
}

Status CheckPresent(const DeviceChoice& device) {
  if (!device.emulated()) {
    if (fastrpc::DetectNpu()) return {};
    return Unsupported("this machine has no Qualcomm NPU; the device 'emulator' needs none");
  }
  std::vector<std::string_view> parts;
  for (const DeviceChoice& present : HK_TRY(fastrpc::ListDevices())) {
    if (present == device) return {};
    if (present.emulated()) parts.push_back(present.soc->part);
  }
  if (parts.empty()) return Failed("the emulator is not installed");
  return BadInput("{} is not emulated; these are: {}", device.soc->part, fmt::join(parts, ", "));
}

}  // namespace

Result<Selection> ParseOptions(const HexkilnOption* options) {
  ModelOptions parsed{.device = "npu"};
  for (; options != nullptr && options->key != nullptr; ++options) HK_TRY(Apply(*options, parsed));

  const DeviceChoice device = HK_TRY(DeviceChoice::Parse(parsed.device));
  HK_TRY(CheckPresent(device));
  parsed.device = device.Name();
  if (const target::Soc* soc = device.soc; soc && soc->vtcm_mb && parsed.vtcm_mb > soc->vtcm_mb) {
    return BadInput("option vtcm_mb: {} is more than the {} MB that {} has", parsed.vtcm_mb,
                    soc->vtcm_mb, soc->part);
  }
  return Selection{device, std::move(parsed)};
}

}  // namespace hexkiln::driver
