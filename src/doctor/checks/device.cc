// The kernel's side of FastRPC: the compute DSP, its device node and the DMA heap.
#include <algorithm>

#include "doctor/checks/exam.h"

namespace hexkiln::doctor {
namespace {

// The library takes the first that it can open, and opens it only for reading. The last two are
// those of vendor kernels.
constexpr const char* kNodes[] = {"/dev/fastrpc-cdsp-secure", "/dev/fastrpc-cdsp",
                                  "/dev/adsprpc-smd-secure", "/dev/adsprpc-smd"};
constexpr const char* kHeap = "/dev/dma_heap/system";
constexpr const char* kPassIn =
    "No package in the container can help. Start it with --device /dev/fastrpc-cdsp --device "
    "/dev/dma_heap/system";

// Returns whether it is known not to run.
bool CheckRemoteProcessor(Exam& exam) {
  const std::string folder = FindComputeDsp(exam.root);
  const std::string state = folder.empty() ? "" : exam.root.ReadText(JoinPath(folder, "state"));
  if (state.empty()) {
    if (exam.system.is_booted)
      exam.Unknown(Link::kDevice, "the DSP's state: /sys/class/remoteproc does not show a cdsp");
    return false;
  }
  const std::string evidence =
      fmt::format("the compute DSP is {} ({})", state, JoinPath(folder, "state"));
  if (state == "running" || state == "attached") {
    exam.Note(Link::kDevice, evidence);
    return false;
  }
  const std::string firmware = exam.root.ReadText(JoinPath(folder, "firmware"));
  const bool lacks_firmware = !firmware.empty() && !exam.system.is_container &&
                              exam.root.Glob("/lib/firmware/" + firmware + "*").empty() &&
                              exam.root.Glob("/lib/firmware/updates/" + firmware + "*").empty();
  if (state == "crashed") {
    exam.Error(
        Link::kDevice, "dsp-restarted", evidence,
        fmt::format("Write 'recover' to {} or reboot; `dmesg | hexkiln explain` may tell why",
                    JoinPath(folder, "recovery")));
  } else if (lacks_firmware && exam.system.os != Os::kAndroid) {
    exam.Error(Link::kDevice, "fastrpc-device-missing",
               fmt::format("{}, and its firmware /lib/firmware/{} is missing", evidence, firmware),
               "Install the board's firmware package (or linux-firmware) and reboot; no FastRPC or "
               "QAIRT package can help");
  } else {
    exam.Error(Link::kDevice, "fastrpc-device-missing", evidence,
               fmt::format("No user-space package can help. Write 'start' to {}; if that fails, "
                           "`dmesg | hexkiln explain` may tell why",
                           JoinPath(folder, "state")));
  }
  return true;
}

void ReportNoNode(Exam& exam) {
  std::string evidence =
      "there is no /dev/fastrpc-cdsp, /dev/fastrpc-cdsp-secure or /dev/adsprpc-smd";
  const std::vector<std::string> others = exam.root.Glob("/dev/fastrpc-*");
  if (!others.empty()) evidence += fmt::format(", only {}", fmt::join(others, ", "));
  // sysfs is the host's, even in a container.
  const bool kernel_has_it = !exam.root.Glob("/sys/class/misc/fastrpc-cdsp*").empty();
  if (kernel_has_it) evidence += ", though the kernel has the device (/sys/class/misc)";

  if (exam.system.is_container) {
    exam.Report(ErrorIf(exam.system.is_booted), Link::kDevice, "fastrpc-device-missing",
                "in this container " + evidence, kPassIn);
  } else if (!exam.system.is_booted) {
    exam.Unknown(Link::kDevice,
                 "the device nodes and the DSP's state, which exist only on a running system",
                 "Run this on the target");
  } else if (kernel_has_it) {
    exam.Error(
        Link::kDevice, "fastrpc-device-missing", evidence,
        fmt::format("This is a container or sandbox, or /dev is not a devtmpfs. {}", kPassIn));
  } else {
    exam.Error(Link::kDevice, "fastrpc-device-missing", evidence,
               "No user-space package can help: the node needs the kernel's fastrpc driver, the "
               "device tree's entry and the "
               "DSP's firmware, which come with the board's system image");
  }
}

std::string HowToGrant(const Exam& exam, const Entry& entry) {
  if ((entry.mode & 040) != 0 && entry.gid != 0) {
    const std::string group = GroupName(exam.root, entry.gid);
    return fmt::format(
        "usermod -aG {0} {1}, then log in again; for a service, SupplementaryGroups={0}; for a "
        "container, --group-add {2}",
        group, exam.launch.user ? exam.launch.user->name : "USER", entry.gid);
  }
  return fmt::format(
      R"(Add the udev rule KERNEL=="{}", GROUP="fastrpc", MODE="0640" and put the user in that group; FastRPC 1.0.6 and later install such a rule)",
      BaseName(entry.path));
}

// One of `entries` is enough.
void CheckAccess(Exam& exam, const std::vector<Entry>& entries, Severity severity) {
  const std::optional<User>& user = exam.launch.user;
  const auto is_open = [&](const Entry& entry) {
    return user ? WhyDenied(exam.root, entry, *user, Access::kRead).empty()
                : (entry.mode & 04) != 0;
  };
  const auto open = std::ranges::find_if(entries.rbegin(), entries.rend(), is_open);
  const Entry& entry = open != entries.rend() ? *open : entries.back();
  const std::string description =
      fmt::format("{} ({})", entry.path, DescribeOwnership(exam.root, entry));
  const bool only_root = entry.uid == 0 && (entry.mode & 044) == 0;
  exam.Require(entry.path);
  if (open == entries.rend() && user) {
    exam.Report(severity, Link::kDevice, "fastrpc-permission",
                WhyDenied(exam.root, entry, *user, Access::kRead), HowToGrant(exam, entry));
  } else if (only_root && !exam.launch.source.starts_with("unit") &&
             !exam.launch.source.starts_with("process")) {
    exam.Warn(Link::kDevice, "fastrpc-permission", "only root can open " + description,
              HowToGrant(exam, entry));
  } else if (open == entries.rend()) {
    exam.Unknown(Link::kDevice, "whether the application's user may open " + description,
                 "Name the user with --user or --unit");
  } else {
    exam.Note(Link::kDevice, description);
  }
}

// It serves files to the DSP's own processes. Whether an application needs it varies by board.
void CheckDaemon(Exam& exam) {
  const std::vector<std::string> processes = exam.root.Glob("/proc/[1-9]*/comm");
  if (processes.empty() || exam.system.is_container) return;
  if (std::ranges::any_of(processes, [&](const std::string& path) {
        return exam.root.ReadText(path) == "cdsprpcd";
      })) {
    exam.Note(Link::kDevice, "cdsprpcd is running");
  } else {
    exam.Unknown(Link::kDevice, "whether this board needs cdsprpcd, which is not running",
                 "If sessions do not open: systemctl enable --now cdsprpcd");
  }
}

void CheckUnitPolicy(Exam& exam) {
  const Launch& launch = exam.launch;
  const auto allows_node = [](const std::string& device) {
    return !Search(device, "(srpc-smd|fastrpc|char-misc)").empty();
  };
  if (launch.private_devices) {
    exam.Error(
        Link::kDevice, "fastrpc-device-missing",
        fmt::format("{} has PrivateDevices=yes, which hides the device nodes", launch.source),
        "Set PrivateDevices=no");
  } else if (launch.allowed_devices && std::ranges::none_of(*launch.allowed_devices, allows_node)) {
    exam.Error(Link::kDevice, "fastrpc-permission",
               fmt::format("the DevicePolicy= or DeviceAllow= of {} leaves out the FastRPC node",
                           launch.source),
               "Add DeviceAllow=/dev/fastrpc-cdsp rw and DeviceAllow=/dev/dma_heap/system rw");
  }
}

}  // namespace

void CheckAndroidAccess(Exam& exam, const Located& library, bool is_app) {
  if (exam.IsShipped(*library.file)) {
    exam.Warn(Link::kFastRpcLibrary, "library-shadowed",
              library.path + " hides the device's own, which matches its kernel",
              "Remove it from the package; on Android it is only for linking");
    return;
  }
  const std::string list = exam.root.ReadText("/vendor/etc/public.libraries.txt");
  if (is_app && !list.empty() && !Contains(list, "libcdsprpc.so")) {
    exam.Warn(
        Link::kFastRpcLibrary, "fastrpc-library-missing",
        "/vendor/etc/public.libraries.txt does not list libcdsprpc.so, so apps may not load it",
        "Only the vendor can change this; a program run from a shell is not affected");
  }
  for (const Located& manifest : exam.ShippedAs("AndroidManifest.xml")) {
    std::string text = exam.root.ReadBytes(manifest.path).value_or("");
    std::erase(text, '\0');  // a compiled manifest has its strings in UTF-16
    if (Contains(text, "libcdsprpc.so")) continue;
    exam.Error(
        Link::kFastRpcLibrary, "fastrpc-library-missing",
        manifest.path + " does not declare libcdsprpc.so, as apps for Android 12 and later must",
        R"(Add <uses-native-library android:name="libcdsprpc.so" android:required="false"/> to <application>)");
  }
}

void CheckDevice(Exam& exam) {
  if (!exam.needs_device) return;
  exam.Require("a running compute DSP with its FastRPC device node");
  CheckUnitPolicy(exam);
  if (!exam.sees_device) {
    return exam.Unknown(Link::kDevice, "the target's device nodes", "Run this on the target");
  }
  const bool is_down = CheckRemoteProcessor(exam);
  std::vector<Entry> nodes;
  for (const char* path : kNodes) {
    if (const Result<Entry> node = exam.root.Stat(path)) nodes.push_back(*node);
  }
  if (exam.system.os == Os::kAndroid && (!nodes.empty() || exam.root.is_host())) {
    return exam.Note(Link::kDevice,
                     "on Android, an app that may not open the node goes through a HAL");
  }
  if (nodes.empty()) {
    if (!is_down) ReportNoNode(exam);
    return;
  }
  CheckDaemon(exam);
  CheckAccess(exam, nodes, Severity::kError);
  // Without the heap, the library asks the FastRPC driver for its buffers.
  if (const Result<Entry> heap = exam.root.Stat(kHeap)) {
    CheckAccess(exam, {*heap}, Severity::kWarning);
  } else if (!exam.root.Exists("/dev/ion")) {
    exam.Warn(Link::kDevice, "fastrpc-device-missing",
              fmt::format("there is no {}; only some FastRPC libraries can do without it", kHeap),
              exam.system.is_container
                  ? kPassIn
                  : "Use a kernel with CONFIG_DMABUF_HEAPS_SYSTEM; no user-space package can help");
  }
}

}  // namespace hexkiln::doctor
