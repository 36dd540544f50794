#include "doctor/doctor.h"

#include <fmt/ranges.h>

#include "cli/command.h"

namespace hexkiln::cli {
namespace {

class DoctorCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"DIR", &options_.folder,
         "The deployment's folder; by default, what the target has installed"},
        {"--root", &options_.root, "The target's root file system, if it is not this machine's"},
        {"--soc", &options_.soc, "The target's SoC, such as SM8550"},
        {.name = "--env",
         .value = &options_.environment,
         .help = "NAME=value in the application's environment",
         .one_each = true},
        {"--unit", &options_.unit, "Take the environment and user of this systemd unit"},
        {"--pid", &options_.pid, "Take the environment, user and libraries of this process"},
        {"--user", &options_.user, "The user that the application runs as"},
    };
  }

  Result<Report> Run() override {
    const doctor::Diagnosis diagnosis = HK_TRY(doctor::Diagnose(options_));
    Report report{.text = doctor::Render(diagnosis), .exit_status = diagnosis.ok() ? 0 : 1};
    Json& json = report.json;
    json["ok"] = diagnosis.ok();
    json["findings"] = json["links"] = json["libraries"] = Json::array();
    for (const doctor::Finding& finding : diagnosis.findings) {
      json["findings"].push_back({{"cause", finding.cause},
                                  {"severity", SeverityName(finding.severity)},
                                  {"link", LinkName(finding.link)},
                                  {"evidence", fmt::to_string(fmt::join(finding.evidence, "\n"))},
                                  {"fix", finding.fix}});
    }
    for (const auto& [link, status] : diagnosis.Statuses()) {
      json["links"].push_back({{"name", LinkName(link)}, {"status", status}});
    }
    for (const auto& library : diagnosis.libraries) {
      json["libraries"].push_back(
          {{"path", library.path}, {"needed_by", library.needed_by}, {"via", library.via}});
    }
    json["target"] = diagnosis.target;
    json["versions"] = diagnosis.versions;
    return report;
  }

 private:
  doctor::DoctorOptions options_;
};

const bool registered =
    Register<DoctorCommand>("doctor", "Check a deployment, and name its first broken link");

}  // namespace
}  // namespace hexkiln::cli
