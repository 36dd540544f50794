#include "doctor/manifest/record.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "base/version.h"
#include "doctor/formats/artifact.h"
#include "doctor/sha256.h"
#include "doctor/system/root.h"

namespace hexkiln::doctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFiles = 500'000;

// JSON holds only Unicode, and a file's name may be any bytes.
std::string StoredName(std::string_view name) {
  return Printable(fmt::to_string(fmt::join(Split(name, '\\'), "\\\\")));
}

// Why a file may not be the owner's to pass on. Empty if nothing is known against it.
std::string_view LicenceConcern(std::string_view path) {
  const std::string_view name = BaseName(path);
  if (!Search(
           name,
           R"((?i)^((?:lib)?(?:Qnn(?:Htp|Dsp|Cpu|Gpu|System|Ir|Saver|Lpai|Hta|Model|Gen)|Snpe|Genie|HtpPrepare|DlModelTools|Calculator|HtpUsrDrv).*\.(?:so|dll|cat|pyd)))")
           .empty()) {
    return "part of QAIRT; Qualcomm's licence limits how it may be redistributed";
  }
  const bool is_platform = !Search(name, R"((?i)^(lib[ac]dsprpc\.|fastrpc_shell|.*\.mbn))").empty();
  if (is_platform && !Contains(path, "hexkiln/emulator/")) {
    return "part of the device's system; it may not be yours to redistribute, and must match the "
           "device";
  }
  return "";
}

// The deployment's folder, and where its manifest is.
class Folder {
 public:
  static Result<Folder> Open(const ManifestOptions& options) {
    const DoctorOptions& deployment = options.deployment;
    if (deployment.folder.empty()) return BadInput("no folder given");
    Folder folder;
    if (!deployment.root.empty()) folder.root_ = Root(fs::absolute(deployment.root));
    folder.path_ = HK_TRY(folder.root_.Attach(deployment.folder));
    const fs::path host_path = folder.root_.HostPath(folder.path_);
    folder.manifest_path_ =
        options.file.empty() ? host_path / kManifestName : fs::path(options.file);
    folder.host_path_ = fs::canonical(host_path);
    folder.is_manifest_inside_ = options.file.empty();
    return folder;
  }

  const fs::path& manifest_path() const { return manifest_path_; }
  bool HasManifest() const { return native::StatLink(manifest_path_).has_value(); }

  Result<Manifest> ReadManifest() const {
    const Mapping text =
        HK_TRY(is_manifest_inside_ ? root_.Map(JoinPath(path_, kManifestName))
                                   : Root().Map(fs::absolute(manifest_path_).string()));
    return Within(manifest_path_.string(), ParseManifest(text.bytes));
  }

  // The stored name of a file that the user gave relative to the folder, or as a path of the host.
  std::string NameOf(const fs::path& file) const {
    std::error_code ignored;
    const fs::path real =
        fs::weakly_canonical(fs::absolute(file).parent_path(), ignored) / file.filename();
    const bool is_host_path =
        IsBelow(real.string(), host_path_.string()) &&
        (file.is_absolute() || !root_.Exists(JoinPath(path_, file.string())) ||
         file == manifest_path_);
    return StoredName(
        (is_host_path ? real.lexically_relative(host_path_) : file.lexically_normal()).string());
  }

  // Every file below the folder. Links to folders are recorded, not followed.
  Result<std::map<std::string, Manifest::File>> Scan(ManifestOutcome& outcome) const {
    std::map<std::string, Manifest::File> files;
    const std::string own_name = NameOf(fs::absolute(manifest_path_));
    for (std::vector<std::string> pending = {""}; !pending.empty();) {
      const std::string prefix = std::move(pending.back());
      pending.pop_back();
      for (const std::string& name : HK_TRY(root_.List(JoinPath(path_, prefix)))) {
        const std::string stored = StoredName(prefix + name);
        const Entry entry = HK_TRY(root_.StatLink(JoinPath(path_, prefix + name)));
        if (entry.type == Entry::Type::kFolder) {
          pending.push_back(prefix + name + "/");
        } else if (stored != own_name) {
          files[stored] = Describe(entry, stored, outcome);
        }
        if (files.size() > kMaxFiles)
          return BadInput("{} holds more than {} files", path_, kMaxFiles);
      }
    }
    return files;
  }

 private:
  Manifest::File Describe(const Entry& entry, const std::string& name,
                          ManifestOutcome& outcome) const {
    Manifest::File file{.link = StoredName(entry.link)};
    const auto warn = [&](std::string_view text) {
      outcome.warnings.push_back(fmt::format("{}: {}", name, text));
    };
    if (!LicenceConcern(name).empty()) warn(LicenceConcern(name));
    const Result<Entry> target = root_.Stat(entry.path);
    if (!target) warn(target.error().message);
    if (target && !IsBelow(target->path, path_))
      warn("a link that leaves the folder, to " + target->path);
    if (!target || target->type != Entry::Type::kFile) return file;

    const Result<Mapping> contents = root_.Map(target->path);
    if (!contents) {
      outcome.problems.push_back(fmt::format("{}: unreadable: {}", name, contents.error().message));
      return file;
    }
    for (const unsigned char byte : Sha256(contents->bytes))
      file.sha256 += fmt::format("{:02x}", byte);
    file.size = contents->bytes.size();
    // A library loads without the bit, which archives often drop.
    file.executable = (target->mode & 0111) != 0 && !IsLibraryName(name);
    return file;
  }

  Root root_;
  std::string path_;  // on the target
  fs::path host_path_;
  fs::path manifest_path_;
  bool is_manifest_inside_ = true;
};

// The first of a reference's files that is not among `files`. Empty if all are.
std::string MissingFile(const Manifest::Reference& reference,
                        const std::map<std::string, Manifest::File>& files) {
  if (!files.contains(reference.model)) return reference.model;
  for (const auto* tensors : {&reference.inputs, &reference.outputs}) {
    for (const auto& [name, file] : *tensors) {
      if (!files.contains(file)) return file;
    }
  }
  return "";
}

Status AddReference(const ManifestOptions& options, const Folder& folder, Manifest& manifest) {
  if (options.reference_model.empty() && options.reference_inputs.empty() &&
      options.reference_outputs.empty())
    return {};
  if (options.reference_model.empty() || options.reference_outputs.empty()) {
    return BadInput("a reference needs --reference MODEL and at least one --output NAME=FILE");
  }
  const auto tensors =
      [&](const std::vector<std::string>& settings) -> Result<std::map<std::string, std::string>> {
    std::map<std::string, std::string> files;
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      if (equals == std::string::npos) return BadInput("'{}' is not NAME=FILE", setting);
      files[setting.substr(0, equals)] = folder.NameOf(setting.substr(equals + 1));
    }
    return files;
  };
  const Manifest::Reference reference{folder.NameOf(options.reference_model),
                                      HK_TRY(tensors(options.reference_inputs)),
                                      HK_TRY(tensors(options.reference_outputs))};
  if (const std::string missing = MissingFile(reference, manifest.files); !missing.empty()) {
    return BadInput("{} is not a file in {}", missing, options.deployment.folder);
  }
  std::erase_if(manifest.references, [&](const Manifest::Reference& other) {
    return other.model == reference.model && other.inputs == reference.inputs;
  });
  manifest.references.push_back(reference);
  return {};
}

// How a file differs from its record. Empty if it does not.
std::string Difference(const Manifest::File& recorded, const Manifest::File& actual) {
  const auto nature = [](const Manifest::File& file) {
    return file.link.empty() ? "a file" : "a link to " + file.link;
  };
  if (recorded.link != actual.link)
    return fmt::format("it was {} and is {}", nature(recorded), nature(actual));
  if (recorded.size != actual.size)
    return fmt::format("it had {} bytes and has {}", recorded.size, actual.size);
  if (recorded.sha256 != actual.sha256)
    return fmt::format("its SHA-256 was {} and is {}", recorded.sha256, actual.sha256);
  return recorded.executable && !actual.executable ? "it is no longer executable" : "";
}

// What cannot be known now is not held to have changed.
void CompareFacts(std::string_view what, const std::map<std::string, std::string>& recorded,
                  const std::map<std::string, std::string>& actual, ManifestOutcome& outcome) {
  const std::string_view name = BaseName(outcome.file);
  for (const auto& [key, value] : recorded) {
    const auto now = actual.find(key);
    if (now == actual.end()) {
      outcome.warnings.push_back(
          fmt::format("{}: {} {} was {}, and is unknown here", name, what, key, value));
    } else if (Printable(now->second) != value) {
      outcome.problems.push_back(
          fmt::format("{}: {} changed: {} was {} and is {}", name, what, key, value, now->second));
    }
  }
}

}  // namespace

std::string UnstoredName(std::string_view stored) {
  std::string name;
  for (size_t at = 0; at < stored.size(); ++at) {
    const std::string_view hex = Search(stored.substr(at, 4), R"(^\\x([0-9a-f]{2}))");
    name += hex.empty() ? stored[at] : static_cast<char>(std::stoi(std::string(hex), nullptr, 16));
    if (stored[at] == '\\') at += hex.empty() ? 1 : 3;
  }
  return name;
}

Result<ManifestOutcome> CreateManifest(const ManifestOptions& options) {
  const Folder folder = HK_TRY(Folder::Open(options));
  ManifestOutcome outcome{.file = folder.manifest_path()};
  Manifest& manifest = outcome.manifest;
  if (folder.HasManifest()) {
    const Result<Manifest> earlier = folder.ReadManifest();
    if (!earlier)
      return BadInput("{}; remove it, or name another file with --file", earlier.error().message);
    manifest.references = earlier->references;
  }
  if (!options.stages_file.empty()) {
    const Mapping text = HK_TRY(Root().Map(fs::absolute(options.stages_file).string()));
    manifest.stages = HK_TRY(Within(options.stages_file, ParseStages(text.bytes)));
  }
  const Diagnosis diagnosis = HK_TRY(Diagnose(options.deployment));
  for (const auto& [key, value] : diagnosis.target) manifest.target[key] = Printable(value);
  manifest.versions = diagnosis.versions;
  manifest.versions["hexkiln"] = Version();
  manifest.prerequisites = diagnosis.prerequisites;
  std::ranges::sort(manifest.prerequisites);
  for (const auto& [link, status] : diagnosis.Statuses()) {
    manifest.checks.push_back({std::string(LinkName(link)), std::string(status)});
  }
  if (!diagnosis.ok()) {
    outcome.warnings.push_back(
        fmt::format("{}: the deployment has a broken link ({}); see `hexkiln doctor`",
                    BaseName(outcome.file), diagnosis.findings.front().cause));
  }

  manifest.files = HK_TRY(folder.Scan(outcome));
  std::erase_if(manifest.references, [&](const Manifest::Reference& reference) {
    const std::string missing = MissingFile(reference, manifest.files);
    if (!missing.empty())
      outcome.warnings.push_back(missing + ": gone, so its reference is dropped");
    return !missing.empty();
  });
  HK_TRY(AddReference(options, folder, manifest));
  if (outcome.problems.empty()) HK_TRY(WriteFile(folder.manifest_path(), FormatManifest(manifest)));
  return outcome;
}

Result<ManifestOutcome> VerifyManifest(const ManifestOptions& options) {
  const Folder folder = HK_TRY(Folder::Open(options));
  ManifestOutcome outcome{folder.manifest_path(), HK_TRY(folder.ReadManifest())};
  const Manifest& manifest = outcome.manifest;
  const auto files = HK_TRY(folder.Scan(outcome));
  for (const auto& [name, recorded] : manifest.files) {
    const auto actual = files.find(name);
    if (actual == files.end()) {
      outcome.problems.push_back(name + ": missing");
    } else if (const std::string difference = Difference(recorded, actual->second);
               !difference.empty()) {
      outcome.problems.push_back(fmt::format("{}: changed: {}", name, difference));
    }
  }
  for (const auto& [name, file] : files) {
    if (!manifest.files.contains(name))
      outcome.problems.push_back(name + ": extra: it is not in the manifest");
  }

  const Diagnosis diagnosis = HK_TRY(Diagnose(options.deployment));
  CompareFacts("target", manifest.target, diagnosis.target, outcome);
  // With the same files, another version means that another copy is loaded.
  std::map<std::string, std::string> versions = manifest.versions;
  versions.erase("hexkiln");
  if (outcome.problems.empty()) CompareFacts("version", versions, diagnosis.versions, outcome);
  return outcome;
}

}  // namespace hexkiln::doctor
