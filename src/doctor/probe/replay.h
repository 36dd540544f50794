// Runs a deployment again, and compares what it does with what its manifest recorded.
#pragma once

#include <string>
#include <vector>

#include "doctor/manifest/record.h"
#include "doctor/probe/probe.h"

namespace hexkiln::doctor {

struct ReplayOptions {
  ProbeOptions probe;  // by default, with the ONNX Runtime and the plugin that the manifest lists
  std::string tolerance;  // a number, as for Compare; if empty, its default
  bool no_cpu_fallback = false;

  bool operator==(const ReplayOptions&) const = default;
};

struct Replay {
  std::vector<Stage> stages;
  std::vector<Stage> references;  // each under its model's name
};

// Adds what has changed to `outcome`, which VerifyManifest gave.
Result<Replay> ReplayManifest(const DoctorOptions& deployment, ReplayOptions options,
                              ManifestOutcome& outcome);

}  // namespace hexkiln::doctor
