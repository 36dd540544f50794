#include "doctor/probe/provider.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "doctor/logs/explain.h"
#include "doctor/system/files.h"
#include "hexkiln/ep.h"
#include "host/installation.h"

namespace hexkiln::doctor {
namespace {

// The QNN plugin names its provider after the registration.
constexpr const char* kQnnName = "QNNExecutionProvider";

std::string Describe(const host::EpDevice& device) {
  const std::string vendor = device.vendor.empty() ? "" : ", " + device.vendor;
  return fmt::format("{} ({}{})", device.ep_name, device.type, vendor);
}

std::string Describe(const std::vector<host::EpDevice>& devices) {
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const host::EpDevice& device : devices) names.push_back(Describe(device));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

struct Provider::Log {
  std::mutex mutex;
  std::string first_error;
  LogReader reader;
};

Result<Note> Provider::Load() {
  log_ = std::make_shared<Log>();
  ort_ = HK_TRY(
      host::OnnxRuntime::Load(options_.ort, [log = log_](bool is_error, std::string_view text) {
        const std::string line = std::string(text) + "\n";
        const std::lock_guard lock(log->mutex);
        std::fputs(line.c_str(), stderr);
        if (is_error && log->first_error.empty()) log->first_error = text;
        log->reader.Feed(line);
      }));
  built_in_ = HK_TRY(ort_->Devices());
  return Note{"ONNX Runtime " + ort_->version()};
}

Result<Note> Provider::Register() {
  std::filesystem::path plugin = options_.plugin;
  if (plugin.empty()) {
    if (!options_.ep.empty() && options_.ep != HEXKILN_EP_NAME) {
      return Note{"no --plugin, so the provider must be built in", true};
    }
    plugin = HK_TRY(host::Paths())["ep"];
  }
  const Role role = RoleOf(plugin.filename().string());
  std::string name = role == Role::kQnnProvider ? kQnnName : "probed";
  is_hexkiln_ = role == Role::kHexkilnProvider;
  if (is_hexkiln_) {
    const runtime::Device device = HK_TRY(host::ChooseDevice(options_.device));
    session_.ep_options["device"] = device.name;
    hexkiln_device_ = host::Describe(device);
    if (device.emulated) name += ".virtual";
  }
  HK_TRY(ort_->RegisterPlugin(name, plugin));
  registered_name_ = name;
  if (!is_hexkiln_) return Note{plugin.string()};
  // Said, since a plugin of another installation binds to the runtime that this program has loaded.
  return Note{fmt::format("{}, with {}", plugin.string(), HK_TRY(host::Paths())["driver"])};
}

Result<Note> Provider::Enumerate() {
  offered_ = HK_TRY(ort_->Devices());
  if (!registered_name_.empty()) {
    // The plugin's devices follow ONNX Runtime's own, and may have the same provider's name.
    offered_.erase(offered_.begin(),
                   offered_.begin() + std::min(built_in_.size(), offered_.size()));
  }
  if (!offered_.empty()) return Note{Describe(offered_)};
  return Failed("the plugin offers no device; ONNX Runtime lists only {}", Describe(built_in_));
}

Result<Note> Provider::Select() {
  const host::EpDevice* chosen = nullptr;
  for (const host::EpDevice& device : offered_) {
    if (!options_.ep.empty() && device.ep_name != options_.ep) continue;
    if (chosen == nullptr || (device.type == "npu" && chosen->type != "npu")) chosen = &device;
  }
  if (chosen == nullptr) return Failed("{} is not among {}", options_.ep, Describe(offered_));
  session_.ep_name = chosen->ep_name;
  session_.device_type = chosen->type;

  auto& settings = session_.ep_options;
  for (const std::string& setting : options_.ep_options) {
    const size_t equals = setting.find('=');
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  // Left to itself, QNN may pick its CPU backend, which proves nothing about the NPU.
  if (chosen->ep_name == kQnnName && !settings.contains("backend_path")) {
    settings.emplace("backend_type", "htp");
  }
  std::string text = is_hexkiln_ ? hexkiln_device_ : Describe(*chosen);
  if (chosen->type != "npu") text += "; it offers no NPU";
  return Note{text};
}

Status Provider::SetUp() {
  for (const auto step :
       {&Provider::Load, &Provider::Register, &Provider::Enumerate, &Provider::Select}) {
    HK_TRY((this->*step)());
  }
  return {};
}

Result<Note> Provider::Unregister() {
  if (registered_name_.empty()) return Note{"nothing was registered", true};
  HK_TRY(ort_->UnregisterPlugin(registered_name_));
  const std::vector<host::EpDevice> left = HK_TRY(ort_->Devices());
  if (left.size() > built_in_.size()) return Failed("devices are left: {}", Describe(left));
  ort_.reset();
  return Note{};
}

Status Provider::CheckLog() const {
  const std::lock_guard lock(log_->mutex);
  if (log_->first_error.empty()) return {};
  const Explanation explanation = log_->reader.Finish();
  // The model that is used here is meant to be refused.
  if (explanation.cause == "none" || explanation.cause == "op-unsupported") return {};
  return Failed("{}", log_->first_error);
}

}  // namespace hexkiln::doctor
