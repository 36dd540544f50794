// A folder for Windows on Arm, where a DLL's companions are looked for beside it.
#include <algorithm>

#include "base/text.h"
#include "doctor/checks/exam.h"
#include "doctor/sha256.h"

namespace hexkiln::doctor {
namespace {

using target::Arch;

bool IsArm(const Located& file) { return file.file->pe->machine >= PeMachine::kArm64; }

class WindowsCheck {
 public:
  explicit WindowsCheck(Exam& exam) : exam_(exam), drivers_(FindWindowsDrivers(exam.root)) {}

  void Run() {
    for (const Located& file : exam_.shipped) {
      const bool is_program =
          file.file->pe && !file.file->pe->is_library && !file.file->pe->is_managed;
      if (is_program) programs_.push_back(file);
      const bool is_host_role = file.file->role != Role::kNone && file.file->role != Role::kSkel;
      if (file.file->elf && is_host_role && exam_.Shipped(Role::kBackend).size() <= 1) {
        exam_.Report(ErrorIf(file.file->role == Role::kBackend), Link::kHostLibraries,
                     "wrong-host-abi",
                     file.path + " is built for Linux or Android, but the target is Windows",
                     kUseWindowsBuild);
      }
    }
    Located backend;
    for (const Stack::Family family : {Stack::Family::kSnpe, Stack::Family::kQnnHtp}) {
      Stack stack{family, Choose(Stack::BackendName(family, Os::kWindows), {})};
      if (!stack.backend || !CheckSocFits(exam_, stack)) continue;
      backend = stack.backend;
      CheckStack(stack);
      exam_.stacks.push_back(std::move(stack));
    }
    exam_.qnn_provider = Choose("onnxruntime_providers_qnn.dll", backend);
    exam_.onnxruntime = Choose("onnxruntime.dll", backend);
    if (!exam_.onnxruntime) exam_.onnxruntime = Choose("onnxruntime_pybind11_state.pyd", backend);
    CheckProcess(backend);
    CheckSystemCopies();
    if (std::ranges::any_of(exam_.stacks, [](const Stack& stack) { return !stack.is_offline; }))
      CheckDriver();
  }

 private:
  static constexpr const char* kUseWindowsBuild =
      "Use QAIRT's lib/aarch64-windows-msvc for an ARM64 program, or lib/arm64x-windows-msvc for "
      "an x64 one, and the matching ONNX Runtime";

  // Of the copies for several machines, one beside `neighbour`, else one with Arm code.
  Located Choose(std::string_view name, const Located& neighbour) const {
    Located best;
    const auto rank = [&](const Located& file) {
      return 2 * (neighbour && file.folder() == neighbour.folder()) + IsArm(file);
    };
    for (const Located& copy : exam_.ShippedAs(name)) {
      if (copy.file->pe && (!best || rank(copy) > rank(best))) best = copy;
    }
    return best;
  }

  Located Beside(const std::string& folder, std::string_view name) {
    const std::string path = FindIgnoringCase(exam_.root, folder, name);
    return path.empty() || !exam_.root.Exists(path) ? Located() : exam_.files.Locate(path);
  }

  Located InDriver(std::string_view name) {
    for (const std::string& driver : drivers_) {
      if (const Located file = Beside(driver, name)) return file;
    }
    return {};
  }

  void CheckMachines(const Located& a, const Located& b) {
    if (!a || !b || !a.file->pe || !b.file->pe ||
        CanShareProcess(a.file->pe->machine, b.file->pe->machine))
      return;
    exam_.Error(
        Link::kHostLibraries, "wrong-host-abi",
        fmt::format("{} is {} and {} is {}, which cannot share a process", a.path,
                    PeMachineName(a.file->pe->machine), b.path, PeMachineName(b.file->pe->machine)),
        kUseWindowsBuild);
  }

  void CheckProcess(const Located& backend) {
    const std::vector<Located> chain = {exam_.onnxruntime, exam_.qnn_provider, backend};
    for (size_t i = 0; i < chain.size(); ++i) {
      if (!chain[i]) continue;
      exam_.Note(Link::kHostLibraries,
                 fmt::format("{} ({})", chain[i].path, PeMachineName(chain[i].file->pe->machine)));
      for (size_t j = 0; j < i; ++j) CheckMachines(chain[j], chain[i]);
      // A program elsewhere, such as pip's launchers, need not be what loads it.
      for (const Located& program : programs_) {
        if (program.folder() == chain[i].folder() || programs_.size() == 1)
          CheckMachines(program, chain[i]);
      }
    }
    if (exam_.qnn_provider && exam_.ShippedAs("QnnHtp.dll").empty()) {
      exam_.Report(
          ErrorIf(exam_.ShippedAs("QnnGpu.dll").empty() || !exam_.Shipped(Role::kStub).empty()),
          Link::kHostLibraries, "library-missing",
          fmt::format("{} opens QnnHtp.dll, which is not in the deployment",
                      exam_.qnn_provider.path),
          fmt::format("Put QAIRT's QnnHtp.dll into {}", exam_.qnn_provider.folder()));
    }
    for (const Located& program : programs_) {
      for (const std::string_view name : program.file->pe->needed) {
        const Role role = RoleOf(name);
        if (role == Role::kNone || role == Role::kFastRpc || Beside(program.folder(), name))
          continue;
        const bool may_be_on_path = !exam_.ShippedAs(name).empty() || role == Role::kOnnxRuntime;
        exam_.Report(ErrorIf(!may_be_on_path), Link::kHostLibraries, "library-missing",
                     fmt::format("{} needs {}, which is not beside it", program.path, name),
                     fmt::format("Put {} into {}; Windows searches System32 before PATH", name,
                                 program.folder()));
      }
    }
  }

  void CheckSystemCopies() {
    const Located system_runtime = Beside("/", "Windows/System32/onnxruntime.dll");
    const bool is_beside_program =
        exam_.onnxruntime &&
        std::ranges::count(programs_, exam_.onnxruntime.folder(), &Located::folder) > 0;
    if (system_runtime && !is_beside_program && (exam_.onnxruntime || exam_.qnn_provider)) {
      const std::optional<Release> release = exam_.files.PackageVersion(*system_runtime.file);
      exam_.Warn(Link::kOnnxRuntime, "library-shadowed",
                 fmt::format("a program that opens onnxruntime.dll by name gets {} (version {})",
                             system_runtime.path, release ? release->Text() : "unknown"),
                 "Put onnxruntime.dll beside the program, or open it by its full path");
    }
    for (const Located& copy : exam_.ShippedAs("libcdsprpc.dll")) {
      exam_.Warn(Link::kFastRpcLibrary, "library-shadowed",
                 copy.path + " hides the one that matches the installed driver",
                 "Remove it from the deployment");
    }
  }

  void CheckStack(Stack& stack) {
    const std::string folder = stack.backend.folder();
    exam_.Note(Link::kBackend, WithBuild(stack.backend));
    if (!IsArm(stack.backend)) {
      stack.is_offline = true;
      const bool has_stubs =
          std::ranges::count(exam_.Shipped(Role::kStub), folder, &Located::folder) > 0;
      if (exam_.system.soc == nullptr && !has_stubs)
        return exam_.Note(Link::kBackend, "this x86 backend only compiles; it uses no NPU");
      return exam_.Error(
          Link::kHostLibraries, "wrong-host-abi",
          fmt::format("{} is {}, a build that compiles models but cannot reach the NPU",
                      stack.backend.path, PeMachineName(stack.backend.file->pe->machine)),
          kUseWindowsBuild);
    }
    for (const char* name : {"QnnSystem.dll", "QnnHtpPrepare.dll"}) {
      const Located part = Beside(folder, name);
      if (!part) continue;
      stack.parts.push_back(part);
      CheckMachines(stack.backend, part);
      CheckSameBuild(exam_, Link::kBackend, stack.backend, part);
    }
    std::vector<Arch> bundled;
    for (const Located& file : exam_.shipped) {
      const Arch arch = ArchInName(file.name());
      const bool is_part = EqualsIgnoringCase(file.name(), stack.StubName(arch, Os::kWindows)) ||
                           EqualsIgnoringCase(file.name(), stack.SkelName(arch));
      if (is_part && std::ranges::count(bundled, arch) == 0) bundled.push_back(arch);
    }
    if (bundled.empty())
      return UseSystemDriver(stack, Link::kBackend, "stub-missing", "no stub or skel is bundled",
                             "", true);
    // Where the SoC is unknown, a version counts if its stub is there, or if there is no other.
    for (const Arch arch : exam_.arch() == Arch::kUnknown ? bundled : std::vector{exam_.arch()}) {
      const Located stub = Beside(folder, stack.StubName(arch, Os::kWindows));
      if (stub || exam_.arch() != Arch::kUnknown || bundled.size() == 1)
        CheckRoute(stack, stack.routes.emplace_back(Stack::Route{arch, stub}), bundled);
    }
  }

  void CheckRoute(const Stack& stack, const Stack::Route& route, const std::vector<Arch>& bundled) {
    const std::string folder = stack.backend.folder();
    const auto missing = [&](const std::string& name) {
      return fmt::format("{} is not in {}", name, folder);
    };
    const auto put = [&](const std::string& name) {
      return fmt::format("Put {} of the backend's QAIRT into {}", name, folder);
    };
    if (route.stub) {
      exam_.Note(Link::kBackend, WithBuild(route.stub));
      CheckMachines(stack.backend, route.stub);
      if (!route.stub.file->error) CheckSameBuild(exam_, Link::kBackend, stack.backend, route.stub);
    } else {
      const std::string name = stack.StubName(route.arch, Os::kWindows);
      UseSystemDriver(stack, Link::kBackend, "stub-missing", missing(name), put(name), false);
    }

    const std::string name = stack.SkelName(route.arch);
    Located skel = Beside(folder, name);
    if (const std::string* variable = exam_.launch.Variable("ADSP_LIBRARY_PATH")) {
      for (std::string listed : Fields(*variable, ";")) {
        std::ranges::replace(listed, '\\', '/');
        if (listed.size() > 2 && listed[1] == ':') listed.erase(0, 2);  // the root is the drive
        if (!skel) skel = Beside(JoinPath(exam_.folder, listed), name);
      }
    }
    if (skel) {
      if (CheckSkelFile(exam_, stack, route, skel)) CheckCatalogue(stack, route, skel);
    } else if (std::ranges::count(bundled, route.arch) == 0) {
      UseSystemDriver(stack, Link::kSkel, "skel-arch-mismatch",
                      missing(name) + "; only other Hexagon versions are", put(name), false);
    } else {
      UseSystemDriver(stack, Link::kSkel, "skel-not-found", missing(name), put(name), false);
    }
  }

  void CheckCatalogue(const Stack& stack, const Stack::Route& route, const Located& skel) {
    if (route.arch < Arch::kV73) return;  // QAIRT ships none for these
    const std::string name = ToLower(Search(skel.name(), R"((?i)^(.*)skel\.so$)")) + ".cat";
    const std::string path = FindIgnoringCase(exam_.root, skel.folder(), name);
    const std::optional<std::string> catalogue =
        path.empty() ? std::nullopt : exam_.root.ReadBytes(path);
    const std::string fix = fmt::format("Copy {} and {}, both unchanged, from one SDK into {}",
                                        name, skel.name(), skel.folder());
    if (!catalogue) {
      UseSystemDriver(stack, Link::kSkel, "skel-catalog-missing",
                      fmt::format("{} is not beside {}", name, skel.path), fix, false);
    } else if (Contains(*catalogue, Sha256(skel.file->bytes()))) {
      exam_.Note(Link::kSkel, path + " lists the skel's SHA-256; its signature is not checked");
    } else if (Contains(*catalogue,
                        "\x60\x86\x48\x01\x65\x03\x04\x02\x01")) {  // the OID of SHA-256
      UseSystemDriver(stack, Link::kSkel, "skel-catalog-missing",
                      fmt::format("{} does not list the SHA-256 of {}", path, skel.path), fix,
                      false);
    } else {
      exam_.Unknown(Link::kSkel,
                    fmt::format("whether {} lists the skel: it holds no SHA-256", path));
    }
  }

  // From QAIRT 2.22.2, what is not bundled is left to the driver's own copy of QAIRT (HNRD).
  void UseSystemDriver(const Stack& stack, Link link, CauseId cause, const std::string& evidence,
                       const std::string& fix, bool by_design) {
    const std::optional<QairtBuild>& build = stack.backend.file->Build();
    const bool can_switch =
        stack.family == Stack::Family::kQnnHtp && (!build || build->release >= Release{2, 22, 2});
    const Located driver = can_switch ? InDriver("HTP/HtpUsrDrv.dll") : Located();
    const std::string advice = by_design ? "Bundle the stub, skel and catalogue for this SoC, to "
                                           "be independent of driver updates"
                                         : fix;
    if (driver) {
      const std::string version = driver.file->pe && driver.file->pe->file_version
                                      ? driver.file->pe->file_version->Text()
                                      : "of unknown version";
      exam_.Warn(link, cause,
                 fmt::format("{}, so the system driver's QAIRT {} ({}) runs the model", evidence,
                             version, driver.path),
                 advice);
    } else if (can_switch && exam_.root.is_unseen()) {
      exam_.Report(
          ErrorIf(!by_design), link, cause,
          evidence + "; the model then runs only if the system's NPU driver has a QAIRT of its own",
          advice);
    } else {
      exam_.Error(link, cause,
                  evidence + ", and the system has no NPU runtime driver to fall back on", advice);
    }
  }

  void CheckDriver() {
    exam_.Require("the Hexagon NPU driver, with libcdsprpc.dll");
    if (exam_.root.is_unseen() ||
        FindIgnoringCase(exam_.root, "/", "Windows/System32/DriverStore").empty()) {
      return exam_.Unknown(Link::kFastRpcLibrary, "whether the NPU driver is installed",
                           "Give the Windows drive with --root");
    }
    const Located library = InDriver("libcdsprpc.dll");
    if (!library) {
      return exam_.Error(
          Link::kFastRpcLibrary, "fastrpc-library-missing",
          "no qcnspmcdm or qcadsprpc folder of the driver store holds libcdsprpc.dll",
          "Install the Qualcomm Hexagon NPU driver, from Windows Update or the device's maker");
    }
    exam_.Note(Link::kFastRpcLibrary, library.path);
    if (drivers_.size() > 1)
      exam_.Unknown(Link::kFastRpcLibrary,
                    "which driver folder is in use; `sc qc qcnspmcdm` tells");
  }

  Exam& exam_;
  std::vector<std::string> drivers_;
  std::vector<Located> programs_;
};

}  // namespace

void CheckWindowsFolder(Exam& exam) { WindowsCheck(exam).Run(); }

}  // namespace hexkiln::doctor
