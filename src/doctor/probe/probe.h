// Tries an ONNX Runtime and a provider live, stage by stage. Their code runs only in child
// processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "doctor/probe/stage.h"

namespace hexkiln::doctor {

struct ProbeOptions {
  std::string ort;                      // if empty, as OnnxRuntime::Load finds it
  std::string plugin;                   // if empty, Hexkiln's, unless `ep` names another provider
  std::string ep;                       // if empty, whichever the plugin offers
  std::string device;                   // for Hexkiln's plugin
  std::vector<std::string> ep_options;  // "key=value"
  bool quantized = false;               // implied on a SoC without fp16
  int64_t timeout_seconds = 60;         // for each process

  bool operator==(const ProbeOptions&) const = default;
};

// Every stage, in order. Those after the first failure are skipped.
Result<std::vector<Stage>> Probe(const ProbeOptions& options);

}  // namespace hexkiln::doctor
