// A record of a deployment that worked: its files, its target and its results. The stored form is
// described in docs/troubleshooting.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::doctor {

inline constexpr std::string_view kManifestName = "manifest.json";

// Paths are relative to the deployment's folder.
struct Manifest {
  // Raised only when an older reader would misread a manifest; fields may be added without that.
  static constexpr int kVersion = 1;

  struct File {
    std::string sha256;  // of a regular file, or of the one that a link leads to
    uint64_t size = 0;
    bool executable = false;
    std::string link;  // where it points, if it is a symbolic link
  };

  struct Stage {
    std::string name;
    std::string status;
  };

  // A model with inputs, and the outputs that it gave for them.
  struct Reference {
    std::string model;
    std::map<std::string, std::string> inputs;  // each tensor's file
    std::map<std::string, std::string> outputs;
  };

  std::map<std::string, std::string> versions;  // as in Diagnosis, and "hexkiln"
  std::map<std::string, std::string> target;    // as in Diagnosis
  std::vector<std::string> prerequisites;
  std::vector<Stage> checks;  // the doctor's links
  std::vector<Stage> stages;  // the probe's
  std::vector<Reference> references;
  std::map<std::string, File> files;
};

std::string FormatManifest(const Manifest& manifest);
Result<Manifest> ParseManifest(std::string_view text);

// From what `hexkiln probe --json` prints.
Result<std::vector<Manifest::Stage>> ParseStages(std::string_view text);

}  // namespace hexkiln::doctor
