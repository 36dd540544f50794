#include "doctor/system/system.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace hexkiln::doctor {
namespace {

// Names that device trees, Android properties and drivers use for a part of the table.
constexpr std::pair<std::string_view, std::string_view> kSocAliases[] = {
    {"x1e80100", "SC8380XP"},      {"x1p42100", "SC8380XP"}, {"qcnspmcdm8380", "SC8380XP"},
    {"qcnspmcdm8480", "SC8480XP"}, {"lahaina", "SM8350"},    {"taro", "SM8450"},
    {"kalama", "SM8550"},          {"pineapple", "SM8650"},  {"sun", "SM8750"},
    {"kaanapali", "SM8850"}};

const target::Soc* SocNamed(std::string_view name) {
  for (const auto& [alias, part] : kSocAliases) {
    if (EqualsIgnoringCase(alias, name)) name = part;
  }
  return target::FindSoc(name).value_or(nullptr);
}

// Of os-release and build.prop.
std::string Property(const std::string& text, std::string_view key) {
  for (const std::string& line : Fields(text, "\n")) {
    const std::vector<std::string> fields = Fields(line, "=\"'");
    if (fields.size() > 1 && fields[0] == key) return fields[1];
  }
  return "";
}

std::string AndroidProperties(const Root& root) {
  return fmt::format("{}\n{}\n{}", root.ReadText("/vendor/build.prop"),
                     root.ReadText("/odm/etc/build.prop"), root.ReadText("/system/build.prop"));
}

bool HasEntries(const Root& root, std::string_view folder) {
  const auto names = root.List(folder);
  return names && !names->empty();
}

// The first file that a pattern matches and that is for `machine`. If that is unknown, 64-bit
// files come first.
Located FindBinary(const Root& root, Files& files, std::initializer_list<const char*> patterns,
                   Machine machine) {
  Located narrow;
  for (const char* pattern : patterns) {
    for (const std::string& path : root.Glob(pattern)) {
      const Located found = files.Locate(path);
      if (!found.file->elf || (machine.known() && found.file->elf->machine != machine)) continue;
      if (found.file->elf->machine.is_64_bit) return found;
      if (!narrow) narrow = found;
    }
  }
  return narrow;
}

void DetectUserSpace(const Root& root, Files& files, System& system) {
  const Located shell =
      FindBinary(root, files, {"/system/bin/sh", "/bin/sh", "/usr/bin/env", "/bin/busybox"}, {});
  if (shell) system.machine = shell.file->elf->machine;
  const auto find = [&](std::initializer_list<const char*> patterns) {
    return FindBinary(root, files, patterns, system.machine);
  };
  const Located musl = find({"/lib/ld-musl-*.so.1"});
  const Located glibc = find({"/lib*/libc.so.6", "/lib/*-linux-*/libc.so.6", "/usr/lib*/libc.so.6",
                              "/usr/lib/*-linux-*/libc.so.6"});
  Located libc;
  if (system.os == Os::kAndroid) {
    libc = find({"/system/lib*/libc.so", "/system/lib*/bootstrap/libc.so"});
    if (libc) system.libc = Libc::kBionic;
  } else if (musl && (!glibc || (shell && shell.file->elf->LinkedLibc() == Libc::kMusl))) {
    libc = musl;
    system.libc = Libc::kMusl;
    system.interpreter = musl.path;
  } else if (glibc) {
    libc = glibc;
    system.libc = Libc::kGlibc;
    system.interpreter = glibc.file->elf->interpreter;
    system.libc_version = Search(glibc.file->bytes(), R"(release version (\d+\.\d+))");
    if (system.libc_version.empty()) {
      system.libc_version = Slice(NewestVersion(glibc.file->elf->versions, "GLIBC_"), 6);
    }
  } else {
    libc = find({"/usr/lib*/libcdsprpc.so*", "/usr/lib/*/libcdsprpc.so*"});
  }
  if (libc) system.machine = libc.file->elf->machine;
  if (system.os == Os::kUnknown && system.libc != Libc::kUnknown) system.os = Os::kLinux;
}

void DetectOs(const Root& root, System& system) {
  std::string release = root.ReadText("/etc/os-release");
  if (release.empty()) release = root.ReadText("/usr/lib/os-release");
  if (!FindIgnoringCase(root, "/", "Windows/System32").empty()) {
    system.os = Os::kWindows;
    system.os_name = "Windows";
  } else if (!root.Glob("/system/bin/linker*").empty() || root.Exists("/system/build.prop") ||
             root.Exists("/vendor/build.prop") || root.Exists("/system/lib64/libc.so")) {
    system.os = Os::kAndroid;
    system.os_name =
        Trim("Android " + Property(AndroidProperties(root), "ro.build.version.release"));
  } else if (!release.empty()) {
    system.os = Os::kLinux;
    system.os_name = Property(release, "PRETTY_NAME");
    system.distribution = ToLower(Property(release, "ID") + " " + Property(release, "ID_LIKE"));
  }
  system.kernel = root.ReadText("/proc/sys/kernel/osrelease");
}

// An image that has not booted names its SoC only by the firmware it holds, and may hold several.
const target::Soc* OnlySocOfImage(const Root& root, std::string& folder) {
  std::set<const target::Soc*> socs;
  for (const char* pattern : {"/lib/firmware/qcom/*", "/usr/share/qcom/*"}) {
    for (const std::string& path : root.Glob(pattern)) {
      const target::Soc* soc = SocNamed(BaseName(path));
      if (soc != nullptr && socs.insert(soc).second) folder = path;
    }
  }
  return socs.size() == 1 ? *socs.begin() : nullptr;
}

void DetectSoc(const Root& root, System& system) {
  const auto consider = [&](const target::Soc* soc, const std::string& evidence) {
    if (system.soc == nullptr && (soc != nullptr || system.soc_evidence.empty())) {
      system.soc = soc;
      system.soc_evidence = evidence;
    }
    system.is_qualcomm = true;
  };
  // Other vendors fill soc0 too, and their numbers collide with Qualcomm's.
  const std::string family = root.ReadText("/sys/devices/soc0/family");
  if (family.empty() || family.starts_with("Snapdragon")) {
    if (const auto id = ParseNumber(root.ReadText("/sys/devices/soc0/soc_id"))) {
      consider(*id > 0 ? target::FindSocByLinuxId(*id) : nullptr,
               fmt::format("/sys/devices/soc0/soc_id is {}", *id));
    }
    const std::string machine = root.ReadText("/sys/devices/soc0/machine");
    if (SocNamed(machine)) consider(SocNamed(machine), "/sys/devices/soc0/machine");
  }
  for (const std::string tree : {"/sys/firmware/devicetree/base/", "/proc/device-tree/"}) {
    if (system.board.empty()) system.board = root.ReadText(tree + "model");
    for (const std::string& name : Fields(root.ReadBytes(tree + "compatible").value_or(""), kNul)) {
      if (name.starts_with("qcom,"))
        consider(SocNamed(name.substr(5)), "the device tree has " + name);
    }
  }
  if (system.os == Os::kAndroid) {
    for (const char* key : {"ro.soc.model", "ro.board.platform"}) {
      const std::string name = Property(AndroidProperties(root), key);
      if (SocNamed(name)) consider(SocNamed(name), fmt::format("{} is {}", key, name));
    }
  }
  for (const std::string& driver : FindWindowsDrivers(root)) {
    consider(SocNamed(Fields(BaseName(driver), ".").front()), "the driver " + driver);
  }
  system.is_qualcomm |=
      !root.Glob("/dev/*srpc-smd*").empty() || !root.Glob("/dev/fastrpc-*").empty();
  if (!system.is_booted && !system.is_qualcomm) {
    std::string folder;
    const target::Soc* soc = OnlySocOfImage(root, folder);
    if (soc != nullptr) consider(soc, "inferred from " + folder);
  }
}

}  // namespace

System DetectSystem(const Root& root, Files& files) {
  System system;
  DetectOs(root, system);
  if (system.os != Os::kWindows) DetectUserSpace(root, files, system);
  if (root.is_host()) system.machine = Machine::OfThisProgram();
  system.is_booted = HasEntries(root, "/sys") || root.Exists("/proc/version") ||
                     root.Exists("/dev/dma_heap") || !root.Glob("/dev/fastrpc-*").empty();
  system.is_container = root.Exists("/.dockerenv") || root.Exists("/run/.containerenv") ||
                        root.Exists("/run/systemd/container");
  DetectSoc(root, system);
  return system;
}

std::string FindComputeDsp(const Root& root) {
  // Its index varies, and older kernels name it by its address, so the firmware's name counts too.
  for (const char* attribute : {"name", "firmware"}) {
    for (const std::string& folder : root.Glob("/sys/class/remoteproc/*")) {
      if (!Search(root.ReadText(JoinPath(folder, attribute)), R"((cdsp)(?:0|\d{4})?(?:\.|$))")
               .empty()) {
        return folder;
      }
    }
  }
  return "";
}

std::string FindIgnoringCase(const Root& root, std::string folder, std::string_view path) {
  for (const std::string_view part : Split(path, '/')) {
    const std::vector<std::string> names = root.List(folder).value_or(std::vector<std::string>());
    const auto found = std::ranges::find_if(
        names, [&](const auto& name) { return EqualsIgnoringCase(name, part); });
    if (found == names.end()) return "";
    folder = JoinPath(folder, *found);
  }
  return folder;
}

std::vector<std::string> FindWindowsDrivers(const Root& root) {
  std::vector<std::string> drivers;
  const std::string store =
      FindIgnoringCase(root, "/", "Windows/System32/DriverStore/FileRepository");
  if (store.empty()) return drivers;
  for (const std::string& name : root.List(store).value_or(std::vector<std::string>())) {
    if (!Search(name, "(?i)^(qcnspmcdm|qcadsprpc)").empty())
      drivers.push_back(JoinPath(store, name));
  }
  return drivers;
}

}  // namespace hexkiln::doctor
