#include "base/text.h"
#include "cli/command.h"
#include "cli/probe.h"
#include "doctor/manifest/record.h"
#include "doctor/probe/replay.h"

namespace hexkiln::cli {
namespace {

class ManifestCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    doctor::DoctorOptions& deployment = options_.deployment;
    return {
        {"DIR", &deployment.folder, "The deployment's folder", true},
        {"--file", &options_.file, "The manifest; by default, DIR/manifest.json"},
        {"--root", &deployment.root, "The target's root file system, if it is not this machine's"},
        {"--soc", &deployment.soc, "The target's SoC, such as SM8550"},
        {.name = "--env",
         .value = &deployment.environment,
         .help = "NAME=value in the application's environment",
         .one_each = true},
        {"--unit", &deployment.unit, "Take the environment and user of this systemd unit"},
    };
  }

 protected:
  static Report ReportOf(const doctor::ManifestOutcome& outcome, std::string_view verb) {
    const bool ok = outcome.problems.empty();
    Report report{.json = {{"ok", ok},
                           {"problems", outcome.problems},
                           {"warnings", outcome.warnings},
                           {"manifest", outcome.file},
                           {"files", outcome.manifest.files.size()}},
                  .exit_status = ok ? 0 : 1};
    for (const std::string& warning : outcome.warnings)
      report.text += fmt::format("warning: {}\n", Printable(warning));
    for (const std::string& problem : outcome.problems) report.text += Printable(problem) + "\n";
    if (ok)
      report.text += fmt::format("{}: {} files {}\n", Printable(outcome.file),
                                 outcome.manifest.files.size(), verb);
    return report;
  }

  doctor::ManifestOptions options_;
};

class CreateCommand : public ManifestCommand {
 public:
  std::vector<Argument> Arguments() override {
    std::vector<Argument> arguments = ManifestCommand::Arguments();
    arguments.insert(
        arguments.end(),
        {{"--stages", &options_.stages_file, "Record the stages of this output of `probe --json`"},
         {"--reference", &options_.reference_model, "Add a reference run of this model in DIR"},
         {.name = "--input",
          .value = &options_.reference_inputs,
          .help = "NAME=FILE in DIR: an input of the reference",
          .one_each = true},
         {.name = "--output",
          .value = &options_.reference_outputs,
          .help = "NAME=FILE in DIR: an output that it gave",
          .one_each = true}});
    return arguments;
  }

  Result<Report> Run() override {
    return ReportOf(HK_TRY(doctor::CreateManifest(options_)), "recorded");
  }
};

class VerifyCommand : public ManifestCommand {
 public:
  std::vector<Argument> Arguments() override {
    std::vector<Argument> arguments = ManifestCommand::Arguments();
    arguments.insert(arguments.end(),
                     {{"--replay", &replay_,
                       "Also probe the deployment and run its references; executes its libraries"},
                      {"--tolerance", &replay_options_.tolerance,
                       "For --replay: the largest error, as a share of an output's largest value"},
                      {"--no-cpu-fallback", &replay_options_.no_cpu_fallback,
                       "For --replay: fail unless the provider takes every node"}});
    std::ranges::copy(ProviderArguments(replay_options_.probe), std::back_inserter(arguments));
    return arguments;
  }

  Result<Report> Run() override {
    doctor::ManifestOutcome outcome = HK_TRY(doctor::VerifyManifest(options_));
    if (!replay_) {
      if (replay_options_ != doctor::ReplayOptions())
        return BadInput("the options of a replay need --replay");
      return ReportOf(outcome, "unchanged");
    }
    const doctor::Replay replay =
        HK_TRY(doctor::ReplayManifest(options_.deployment, replay_options_, outcome));
    Report report = ReportOf(outcome, "unchanged");
    report.json["stages"] = StagesJson(replay.stages);
    report.json["references"] = StagesJson(replay.references);
    report.text.insert(0, Render(replay.stages) + Render(replay.references));
    return report;
  }

 private:
  bool replay_ = false;
  doctor::ReplayOptions replay_options_;
};

const bool registered =
    Register<CreateCommand>("manifest create", "Record a deployment's files and target") &&
    Register<VerifyCommand>("manifest verify", "Name what has changed since");

}  // namespace
}  // namespace hexkiln::cli
