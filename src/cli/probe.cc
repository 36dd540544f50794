#include "cli/probe.h"

namespace hexkiln::cli {

std::vector<Argument> ProviderArguments(doctor::ProbeOptions& options) {
  return {
      {"--ort", &options.ort, "The ONNX Runtime library"},
      {"--plugin", &options.plugin, "The plugin's library; by default, Hexkiln's"},
      {"--ep", &options.ep, "The provider's name, if the plugin has several or it is built in"},
      {"--device", &options.device, "For Hexkiln's plugin: npu, emulator or emulator:SOC"},
      {.name = "--option",
       .value = &options.ep_options,
       .help = "KEY=VALUE, an option of the provider",
       .one_each = true},
      {"--quantized", &options.quantized, "Probe with a uint8 model, as on a SoC without fp16"},
      {"--timeout", &options.timeout_seconds, "Seconds that each child process may take; 60"},
  };
}

Json StagesJson(std::span<const doctor::Stage> stages) {
  Json list = Json::array();
  for (const doctor::Stage& stage : stages) {
    list.push_back(
        {{"name", stage.name}, {"status", StatusName(stage.status)}, {"detail", stage.detail}});
    if (stage.status == doctor::StageStatus::kFailed) {
      list.back().update({{"cause", stage.cause}, {"fix", stage.fix}, {"log", stage.log}});
    }
  }
  return list;
}

namespace {

class ProbeCommand : public Command {
 public:
  std::vector<Argument> Arguments() override { return ProviderArguments(options_); }

  Result<Report> Run() override {
    const std::vector<doctor::Stage> stages = HK_TRY(doctor::Probe(options_));
    const doctor::Stage* failed = FirstFailure(stages);
    Report report{.json = {{"ok", failed == nullptr}, {"stages", StagesJson(stages)}},
                  .text = Render(stages)};
    if (failed != nullptr) {
      report.json["error"] = {{"stage", failed->name}, {"message", failed->detail}};
      report.exit_status = 1;
    }
    return report;
  }

 private:
  doctor::ProbeOptions options_;
};

const bool registered =
    Register<ProbeCommand>("probe", "Try ONNX Runtime and a plugin, stage by stage");

}  // namespace
}  // namespace hexkiln::cli
