// How the application is started: from this shell, by a systemd unit, or as a running process was.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "doctor/system/root.h"
#include "doctor/system/user.h"

namespace hexkiln::doctor {

using Environment = std::map<std::string, std::string, std::less<>>;

struct Launch {
  struct MappedFile {
    std::string path;
    bool deleted = false;  // or replaced, since it was mapped
  };

  std::string source;  // "this shell", "unit app.service" or "process 12"; empty if there is none
  Environment environment;
  std::optional<User> user;          // empty if unknown
  bool is_our_user = false;          // so that what is closed to us is closed to the application
  std::string working_folder;        // empty if unknown
  std::string program;               // empty if unknown
  std::vector<std::string> ignored;  // settings that do not take effect as written, and why

  // Of a unit.
  bool private_devices = false;
  std::optional<std::vector<std::string>> allowed_devices;  // empty if all are

  // Of a process.
  std::vector<MappedFile> mapped;

  // Null if it is not set.
  const std::string* Variable(std::string_view name) const {
    const auto found = environment.find(name);
    return found == environment.end() ? nullptr : &found->second;
  }
};

Launch LaunchOfThisProcess();

// From `root`'s /proc.
Result<Launch> LaunchOfProcess(const Root& root, int64_t pid);

// `unit` is a file of the host, or the name of a unit installed on the target.
Result<Launch> LaunchOfUnit(const Root& root, const std::string& unit);

// `texts` are the unit file and then its drop-ins.
Result<Launch> ParseUnit(const Root& root, std::string_view name,
                         const std::vector<std::string>& texts);

}  // namespace hexkiln::doctor
