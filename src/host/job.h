// A model on a Hexkiln device, with its inputs: where each command that runs one begins.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "host/installation.h"
#include "host/onnx_runtime.h"

namespace hexkiln::host {

struct JobOptions {
  std::filesystem::path model;
  InputChoices inputs;
  bool cpu_fallback = true;
  std::map<std::string, std::string> ep_options;  // besides the device
};

class Job {
 public:
  // Registers Hexkiln's plugin with `ort`, which must not have it yet.
  static Result<Job> Prepare(const OnnxRuntime& ort, const runtime::Device& device,
                             const JobOptions& options);

  const std::vector<NamedTensor>& inputs() const { return inputs_; }
  Result<std::vector<NamedTensor>> Run() const { return session_.Run(inputs_); }

  // The plugin's figures for the session and its latest run, as JSON; see hexkiln/ep.h.
  Result<std::string> Report() const;

 private:
  struct PluginReport;

  std::shared_ptr<PluginReport> report_;
  Session session_;
  std::vector<NamedTensor> inputs_;
};

}  // namespace hexkiln::host
