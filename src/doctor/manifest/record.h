// Writes a deployment's manifest, and checks a deployment against it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/doctor.h"
#include "doctor/manifest/manifest.h"

namespace hexkiln::doctor {

struct ManifestOptions {
  DoctorOptions deployment;
  std::string file;  // on the host; if empty, manifest.json in the deployment's folder

  // For CreateManifest.
  std::string stages_file;
  std::string reference_model;
  std::vector<std::string> reference_inputs;  // "NAME=FILE"
  std::vector<std::string> reference_outputs;
};

struct ManifestOutcome {
  std::string file;
  Manifest manifest;                  // as stored
  std::vector<std::string> problems;  // each starts with the name of its file
  std::vector<std::string> warnings;
};

// A file's real name, from its key in Manifest::files.
std::string UnstoredName(std::string_view stored);

// Keeps the references of an earlier manifest, as far as their files are still there.
Result<ManifestOutcome> CreateManifest(const ManifestOptions& options);
Result<ManifestOutcome> VerifyManifest(const ManifestOptions& options);

}  // namespace hexkiln::doctor
