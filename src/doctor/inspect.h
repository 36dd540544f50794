// What a model, context, container or library is, what made it and what it needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

namespace hexkiln::doctor {

struct Description {
  struct Detail {
    std::string name;
    std::variant<std::string, int64_t, std::vector<std::string>> value;
  };

  std::string kind;
  std::string sdk_version;  // "2.47.0"; empty if the file does not say
  std::string arch;         // "v73" or "aarch64"; empty if unknown, or if it is portable
  bool portable = false;    // a model that has not been compiled for any chip
  std::vector<Detail> details;
};

Result<Description> Inspect(const std::filesystem::path& path);

}  // namespace hexkiln::doctor
