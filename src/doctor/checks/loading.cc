#include "doctor/checks/loading.h"

#include <algorithm>

namespace hexkiln::doctor {
namespace {

struct Package {
  std::string_view library;
  std::string_view debian;
  std::string_view fedora;
};

constexpr Package kPackages[] = {{"libstdc++.so.6", "libstdc++6", "libstdc++"},
                                 {"libgcc_s.so.1", "libgcc-s1", "libgcc"},
                                 {"libatomic.so.1", "libatomic1", "libatomic"},
                                 {"libgomp.so.1", "libgomp1", "libgomp"},
                                 {"libc++.so.1", "libc++1", "libcxx"},
                                 {"libc++abi.so.1", "libc++abi1", "libcxxabi"},
                                 {"libyaml-0.so.2", "libyaml-0-2", "libyaml"},
                                 {"libbsd.so.0", "libbsd0", "libbsd"},
                                 {"libz.so.1", "zlib1g", "zlib"},
                                 {"libdmabufheap.so.0", "qcom-libdmabufheap", ""}};

// What every system has, so that a partial copy of a root need not show it.
bool IsBasicLibrary(std::string_view name) {
  return !Search(name, R"(^(lib(?:c|m|dl|rt|pthread|log|android|stdc\+\+|gcc_s|atomic)\.))")
              .empty();
}

std::string InstallCommand(const System& system, std::string_view library) {
  const auto* package = std::ranges::find(kPackages, library, &Package::library);
  if (package == std::end(kPackages)) return "";
  if (Contains(system.distribution, "debian") || Contains(system.distribution, "ubuntu")) {
    return fmt::format("Install it: apt install {}", package->debian);
  }
  if (Contains(system.distribution, "fedora") && !package->fedora.empty()) {
    return fmt::format("Install it: dnf install {}", package->fedora);
  }
  return "";
}

std::string HowToInstallFastRpc(const System& system) {
  if (system.os == Os::kAndroid) {
    return "No package can help: libcdsprpc.so is part of the vendor image, in /vendor/lib64";
  }
  if (Contains(system.distribution, "ubuntu")) {
    return "add-apt-repository ppa:ubuntu-qcom-iot/qcom-ppa && apt install qcom-fastrpc1 (on Radxa "
           "OS: "
           "apt install fastrpc libcdsprpc1)";
  }
  return "Install your distribution's fastrpc package (on Radxa OS: fastrpc and libcdsprpc1), or "
         "build "
         "github.com/qualcomm/fastrpc; the unversioned link libcdsprpc.so is needed too";
}

std::string SdkFolder(const System& system) {
  if (system.os == Os::kAndroid) return "aarch64-android";
  if (system.libc == Libc::kMusl) return "";
  return system.machine.is_x86() ? "x86_64-linux-clang" : "aarch64-oe-linux-gcc11.2";
}

// A sound library of that name that the search did not reach.
Located FindShipped(const Exam& exam, std::string_view name, bool by_soname) {
  for (const Located& file : exam.shipped) {
    const std::optional<Elf>& elf = file.file->elf;
    if (!elf || elf->machine != exam.system.machine || IsEmulator(file)) continue;
    if (by_soname ? elf->soname == name || file.name().starts_with(fmt::format("{}.", name))
                  : file.name() == name)
      return file;
  }
  return {};
}

// Only "libx.so.1" is there, where "libx.so" is asked for.
std::string FindVersioned(const Exam& exam, const LibraryPath& path, std::string_view name) {
  for (const auto& candidate : path.Candidates(fmt::format("{}.1", name), {})) {
    if (exam.root.IsFile(candidate.path)) return candidate.path;
  }
  return FindShipped(exam, name, true).path;
}

void ReportVersion(Exam& exam, const Loader::Problem& problem, Severity severity) {
  const Located& provider = problem.lookup.found;
  const std::string_view prefix = problem.name.substr(0, problem.name.rfind('_') + 1);
  // Of all that it lacks, the newest says how far the library is behind.
  std::vector<std::string_view> needs;
  for (const Elf::VersionNeed& need : problem.needer.file->elf->version_needs)
    needs.push_back(need.version);
  const std::string_view offered = NewestVersion(provider.file->elf->versions, prefix);
  const std::string_view newest = NewestVersion(needs, prefix);
  const bool is_older = Release::Find(offered) < Release::Find(newest);
  const std::string evidence =
      fmt::format("{} needs {}, but {} (found through {}) {}", problem.needer.path,
                  is_older ? newest : problem.name, provider.path, problem.lookup.via,
                  offered.empty() ? "lacks it" : fmt::format("ends at {}", offered));

  if (prefix.starts_with("GLIBC_")) {
    exam.Report(severity, Link::kHostLibraries, "glibc-too-old", evidence);
  } else if (!Search(prefix, "^(GLIBCXX|CXXABI|GCC)_").empty()) {
    exam.Report(
        severity, Link::kHostLibraries, "libstdcxx-too-old", evidence,
        exam.IsShipped(*provider.file)
            ? fmt::format("Replace {} with a newer one, or remove it if the system's is newer",
                          provider.path)
            : "");
  } else if (provider.file->role == Role::kOnnxRuntime && is_older) {
    exam.Report(severity, Link::kOnnxRuntime, "ort-api-too-old", evidence);
  } else if (provider.file->role == Role::kOnnxRuntime) {
    exam.Report(severity, Link::kOnnxRuntime, "ort-version-mismatch", evidence);
  } else {
    exam.Report(severity, Link::kHostLibraries, "symbol-missing", evidence);
  }
}

void ReportSymbol(Exam& exam, const Loader::Problem& problem, Severity severity) {
  if (!Search(problem.name, "^(_?Py)").empty())
    return;  // the interpreter that imports it has these
  const std::string evidence =
      fmt::format("{} needs the symbol {}, which no library that is loaded defines",
                  problem.needer.path, problem.name);
  if (!Search(problem.name, "^(remote|rpcmem|fastrpc|dspqueue)_").empty()) {
    exam.Report(severity, Link::kFastRpcLibrary, "driver-too-old", evidence,
                "Update the FastRPC library, and remove any stand-in for libcdsprpc.so that is "
                "found first");
  } else {
    exam.Report(severity, Link::kHostLibraries, "symbol-missing", evidence);
  }
}

}  // namespace

std::string DescribeLookup(const Loader::Lookup& lookup) {
  std::string text = fmt::to_string(fmt::join(lookup.folders, ", "));
  for (const std::string& note : lookup.notes) text += "; " + note;
  for (const Located& file : lookup.foreign)
    text += fmt::format("; {} is for {}", file.path, file.file->elf->machine.Name());
  return text;
}

void ReportUnusable(Exam& exam, const Located& file, Severity severity) {
  const System& system = exam.system;
  if (file.file->error || file.file->kind.empty()) {
    if (file.file->hidden()) return;
    exam.Report(severity, LinkOf(file), "file-damaged",
                file.file->error ? file.file->error->message
                                 : file.path + ": it is a linker script, not a library");
    return;
  }
  std::string is = "Windows";
  std::string wanted = system.os == Os::kAndroid ? "Android" : "Linux";
  if (file.file->elf && file.file->elf->machine != system.machine) {
    is = file.file->elf->machine.Name();
    wanted = system.machine.Name();
  } else if (file.file->elf) {
    const Libc libc = file.file->elf->LinkedLibc();
    is = libc == Libc::kUnknown  ? "Bionic or musl (it needs libc.so)"
         : libc == Libc::kBionic ? "Android's Bionic"
                                 : LibcName(libc);
    wanted = system.os == Os::kAndroid ? "Android" : LibcName(system.libc);
  }
  std::string fix =
      SdkFolder(system).empty()
          ? "Use builds made for musl; QAIRT has none, so it needs a glibc image"
          : fmt::format("Use the build made for this system; in QAIRT, lib/{}", SdkFolder(system));
  if (exam.root.is_host() && !system.is_qualcomm)
    fix += ". To check for another machine, give --root or --soc";
  exam.Report(severity, Link::kHostLibraries, "wrong-host-abi",
              fmt::format("{} is built for {}, but the target is {}", file.path, is, wanted), fix);
}

void ReportMissing(Exam& exam, const LibraryPath& path, std::string_view asker,
                   std::string_view name, const Loader::Lookup& lookup, Severity severity) {
  const bool is_fastrpc = RoleOf(name) == Role::kFastRpc;
  const Link link = is_fastrpc || Contains(asker, "/libcdsprpc.so") ? Link::kFastRpcLibrary
                                                                    : Link::kHostLibraries;
  const Located shipped = FindShipped(exam, name, false);
  const bool is_basic =
      name.starts_with("ld-linux") || (exam.system.libc == Libc::kUnknown && IsBasicLibrary(name));
  const bool is_off_the_image = is_fastrpc && exam.system.os == Os::kAndroid &&
                                !exam.root.Exists("/vendor/lib64") &&
                                !exam.root.Exists("/vendor/build.prop");
  const bool is_absent = !shipped && lookup.notes.empty() && lookup.foreign.empty();
  if (!lookup.is_certain || is_basic ||
      (is_absent && (exam.root.is_unseen() || is_off_the_image))) {
    exam.Require(std::string(name));
    if (!is_basic) exam.Unknown(link, fmt::format("whether the target has {}", name));
    return;
  }
  if (!shipped && !lookup.foreign.empty() &&
      !lookup.foreign.front().file->elf->machine.is_hexagon()) {
    ReportUnusable(exam, lookup.foreign.front(), severity);
    return;
  }

  std::string evidence =
      fmt::format("{} {}, which is not in {}", asker, name, DescribeLookup(lookup));
  std::string fix =
      is_fastrpc ? HowToInstallFastRpc(exam.system) : InstallCommand(exam.system, name);
  if (const std::string uncached = path.FindUncached(name); !uncached.empty()) {
    evidence += fmt::format("; {} exists, but /etc/ld.so.cache does not list it", uncached);
    fix = "Run ldconfig on the target";
  } else if (shipped) {
    evidence += fmt::format("; {} is not on the path", shipped.path);
    fix = fmt::format("Add {} to LD_LIBRARY_PATH, or to the RUNPATH of what needs it",
                      shipped.folder());
  } else if (const std::string versioned = FindVersioned(exam, path, name); !versioned.empty()) {
    evidence += fmt::format("; only {} exists", versioned);
    fix = fmt::format("In {}, make {} a symbolic link to {}", DirName(versioned), name,
                      BaseName(versioned));
  }
  if (link == Link::kFastRpcLibrary) {
    exam.Report(severity, link, "fastrpc-library-missing", evidence,
                fix.empty() ? fmt::format("Install {}, which libcdsprpc needs", name) : fix);
  } else {
    exam.Report(severity, link, "library-missing", evidence, fix);
  }
}

void ReportProblems(Exam& exam, const LibraryPath& path,
                    const std::vector<Loader::Problem>& problems, Severity severity) {
  for (const Loader::Problem& problem : problems) {
    switch (problem.kind) {
      case Loader::Problem::Kind::kMissing:
        ReportMissing(exam, path, problem.needer.path + " needs", problem.name, problem.lookup,
                      severity);
        break;
      case Loader::Problem::Kind::kUnusable:
        ReportUnusable(exam, problem.lookup.found, severity);
        break;
      case Loader::Problem::Kind::kVersion:
        ReportVersion(exam, problem, severity);
        break;
      case Loader::Problem::Kind::kSymbol:
        ReportSymbol(exam, problem, severity);
        break;
    }
  }
}

}  // namespace hexkiln::doctor
