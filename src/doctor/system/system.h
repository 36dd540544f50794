// What a target is, as far as its files tell.
#pragma once

#include <string>

#include "doctor/system/files.h"
#include "target/soc.h"

namespace hexkiln::doctor {

enum class Os : uint8_t { kUnknown, kLinux, kAndroid, kWindows };

// Whatever is empty or null is unknown.
struct System {
  Os os = Os::kUnknown;
  std::string os_name;
  std::string distribution;  // the ID and ID_LIKE of os-release
  std::string kernel;
  Machine machine;
  Libc libc = Libc::kUnknown;
  std::string libc_version;
  std::string interpreter;  // the dynamic loader

  const target::Soc* soc = nullptr;
  std::string soc_evidence;  // where the SoC was named, even if it is not in the table
  std::string board;
  bool is_qualcomm = false;

  bool is_booted = false;  // so that what /dev lacks is really missing
  bool is_container = false;
};

System DetectSystem(const Root& root, Files& files);

// The compute DSP's folder under /sys/class/remoteproc. Empty if none is shown.
std::string FindComputeDsp(const Root& root);

// A path on a Windows target, whatever the letter case of its parts. Empty if there is none.
std::string FindIgnoringCase(const Root& root, std::string folder, std::string_view path);

// The folders of the NPU's driver in a Windows driver store.
std::vector<std::string> FindWindowsDrivers(const Root& root);

}  // namespace hexkiln::doctor
