// ONNX Runtime, loaded at run time, so that the command also works where it is missing or broken.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/inputs.h"

struct OrtEnv;
struct OrtSession;

namespace hexkiln::host {

struct EpDevice {
  std::string ep_name;
  std::string type;  // "cpu", "gpu" or "npu"
  std::string vendor;
  std::map<std::string, std::string> metadata;  // the provider's and the hardware's
};

struct SessionOptions {
  std::string ep_name;  // the first device of this provider is used; empty for the CPU alone
  std::map<std::string, std::string> ep_options;
  std::map<std::string, std::string> config;  // session entries
  bool cpu_fallback = true;
  std::string
      device_type;  // as in EpDevice; if given, the provider's other devices are passed over
};

class Session {
 public:
  const std::vector<InputSpec>& inputs() const { return inputs_; }

  // Gives all of the model's outputs.
  Result<std::vector<NamedTensor>> Run(std::span<const NamedTensor> inputs) const;

 private:
  friend class OnnxRuntime;

  std::shared_ptr<OrtSession> session_;
  std::vector<InputSpec> inputs_;
};

// A process can use one ONNX Runtime library, which then stays loaded.
class OnnxRuntime {
 public:
  using Log = std::function<void(bool is_error, std::string_view line)>;

  // By default the library is $HEXKILN_ONNXRUNTIME, else what the system's search finds. Warnings
  // and errors that ONNX Runtime logs go to `log`, from any thread.
  static Result<OnnxRuntime> Load(std::string library = "", Log log = {});

  const std::string& version() const { return version_; }

  // A name that ends in ".virtual" lets the plugin list emulated devices.
  Status RegisterPlugin(const std::string& name, const std::filesystem::path& library) const;
  // Its sessions must have been released.
  Status UnregisterPlugin(const std::string& name) const;

  Result<std::vector<EpDevice>> Devices() const;

  Result<Session> Open(const std::filesystem::path& model, const SessionOptions& options) const;
  Result<Session> Open(std::span<const uint8_t> model, const SessionOptions& options) const;

 private:
  template <class Create>
  Result<Session> OpenWith(const SessionOptions& options, Create create) const;

  std::string version_;
  std::shared_ptr<OrtEnv> env_;
};

}  // namespace hexkiln::host
