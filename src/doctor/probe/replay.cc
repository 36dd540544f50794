#include "doctor/probe/replay.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/text.h"
#include "doctor/probe/compare.h"
#include "doctor/probe/provider.h"
#include "doctor/system/files.h"

namespace hexkiln::doctor {
namespace {

namespace fs = std::filesystem;

Result<double> ParseTolerance(const std::string& text) {
  if (text.empty()) return kDefaultTolerance;
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end == '\0' && std::isfinite(value) && value >= 0) return value;
  return BadInput("--tolerance '{}' is not a number of 0 or more", text);
}

// The files that a manifest lists. It comes from outside, so its names may lead anywhere.
class Listing {
 public:
  Listing(fs::path folder, const Manifest& manifest)
      : folder_(std::move(folder)), manifest_(manifest) {}

  Result<std::string> PathOf(const std::string& name) const {
    const fs::path path = UnstoredName(name);
    if (!manifest_.files.contains(name) || path.is_absolute() ||
        std::ranges::count(path, "..") > 0) {
      return BadInput("{} is not a file of the deployment", name);
    }
    return (folder_ / path).string();
  }

  // Empty if there is none. Links to one file count as one.
  Result<std::string> OnlyLibrary(std::initializer_list<Role> roles,
                                  std::string_view option) const {
    std::string found;
    for (const auto& [name, file] : manifest_.files) {
      if (std::ranges::count(roles, RoleOf(BaseName(name))) == 0) continue;
      if (found.empty()) found = name;
      if (manifest_.files.at(found).sha256 != file.sha256) {
        return BadInput("the deployment has both {} and {}; choose with {}", found, name, option);
      }
    }
    return found.empty() ? found : PathOf(found);
  }

 private:
  fs::path folder_;
  const Manifest& manifest_;
};

class ReferenceRun {
 public:
  ReferenceRun(const Manifest::Reference& reference, const Listing& listing,
               const ReplayOptions& options)
      : reference_(reference), listing_(listing), options_(options), provider_(options.probe) {}

  Result<Note> Run() {
    const fs::path model = HK_TRY(listing_.PathOf(reference_.model));
    host::InputChoices inputs;
    for (const auto& [name, file] : reference_.inputs) {
      inputs.files.push_back(name + "=" + HK_TRY(listing_.PathOf(file)));
    }
    HK_TRY(provider_.SetUp());
    host::SessionOptions options = provider_.session_options();
    options.cpu_fallback = !options_.no_cpu_fallback;
    const host::Session session = HK_TRY(provider_.ort().Open(model, options));
    outputs_ = HK_TRY(session.Run(HK_TRY(host::MakeInputs(session.inputs(), inputs))));

    for (const auto& [name, file] : reference_.outputs) {
      const auto output = std::ranges::find(outputs_, name, &host::NamedTensor::name);
      if (output == outputs_.end()) return Failed("the model has no output '{}'", name);
      // A raw file has the shape that the output has now.
      host::InputSpec spec{.name = "it", .type = output->tensor.type};
      if (EqualsIgnoringCase(fs::path(file).extension().string(), ".raw"))
        spec.shape = output->tensor.shape;
      const host::InputChoices stored{.files = {"it=" + HK_TRY(listing_.PathOf(file))}};
      expected_[name] =
          HK_TRY(Within("output '" + name + "'", host::MakeInputs({&spec, 1}, stored)))
              .at(0)
              .tensor;
    }
    return Note{};
  }

  Result<Note> Check(double tolerance) const {
    double worst = 0;
    for (const auto& [name, tensor] : outputs_) {
      if (!expected_.contains(name)) continue;
      const std::string place =
          fmt::format("output '{}' against {}", name, reference_.outputs.at(name));
      worst =
          std::max(worst, HK_TRY(Within(place, Compare(tensor, expected_.at(name), tolerance))));
    }
    return Note{fmt::format("within {:.2g} of the reference, relative to the largest", worst)};
  }

 private:
  const Manifest::Reference& reference_;
  const Listing& listing_;
  const ReplayOptions& options_;
  Provider provider_;
  std::vector<host::NamedTensor> outputs_;
  std::map<std::string, host::Tensor> expected_;
};

void CompareStages(std::span<const Stage> stages, ManifestOutcome& outcome) {
  const std::vector<Manifest::Stage>& recorded = outcome.manifest.stages;
  for (const Stage& stage : stages) {
    const auto before = std::ranges::find(recorded, stage.name, &Manifest::Stage::name);
    const std::string was = before == recorded.end() ? "not recorded" : before->status;
    const bool failed = stage.status == StageStatus::kFailed;
    if (failed || (was == "ok" && stage.status != StageStatus::kOk)) {
      outcome.problems.push_back(fmt::format("{}: stage {} was {} and is {}: {}",
                                             BaseName(outcome.file), stage.name, was,
                                             StatusName(stage.status), stage.detail));
    }
    if (failed) return;
  }
}

}  // namespace

Result<Replay> ReplayManifest(const DoctorOptions& deployment, ReplayOptions options,
                              ManifestOutcome& outcome) {
  if (!deployment.root.empty() || !deployment.unit.empty() || !deployment.environment.empty()) {
    return BadInput(
        "--replay runs here and in this environment, so it takes no --root, --unit or --env");
  }
  const double tolerance = HK_TRY(ParseTolerance(options.tolerance));
  const Listing listing(fs::absolute(deployment.folder), outcome.manifest);
  ProbeOptions& probe = options.probe;
  if (probe.ort.empty()) probe.ort = HK_TRY(listing.OnlyLibrary({Role::kOnnxRuntime}, "--ort"));
  if (probe.plugin.empty() && probe.ep.empty()) {
    probe.plugin =
        HK_TRY(listing.OnlyLibrary({Role::kQnnProvider, Role::kHexkilnProvider}, "--plugin"));
    if (probe.plugin.empty() && outcome.manifest.versions.contains("qairt")) {
      return BadInput("the deployment uses QAIRT but holds no plugin; give --plugin or --ep");
    }
  }

  Replay replay{HK_TRY(Probe(probe))};
  CompareStages(replay.stages, outcome);
  if (outcome.manifest.references.empty()) {
    outcome.warnings.push_back(fmt::format("{}: no reference is recorded", BaseName(outcome.file)));
  }
  // Where the minimal model does not run, a reference could pass only on the CPU.
  const bool runs =
      std::ranges::find(replay.stages, "model", &Stage::name)->status == StageStatus::kOk;
  for (const Manifest::Reference& reference : outcome.manifest.references) {
    Stage& stage = replay.references.emplace_back(reference.model);
    if (!runs) continue;
    ReferenceRun run(reference, listing, options);
    const Step steps[] = {{reference.model, [&] { return run.Run(); }},
                          {reference.model, [&] { return run.Check(tolerance); }, "wrong-results"}};
    stage = HK_TRY(RunSteps(steps, std::chrono::seconds(probe.timeout_seconds))).back();
    if (stage.status == StageStatus::kFailed) {
      outcome.problems.push_back(fmt::format("{}: replay: {}", reference.model, stage.detail));
    }
  }
  return replay;
}

}  // namespace hexkiln::doctor
