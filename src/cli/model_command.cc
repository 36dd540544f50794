#include "cli/model_command.h"

#include "cli/division_trap.h"

namespace hexkiln::cli {

std::vector<Argument> ModelCommand::ModelArguments(std::initializer_list<Argument> own) {
  std::vector<Argument> arguments = {
      {"MODEL", &model_, "An .onnx file", true},
      {"--device", &device_, "npu, emulator or emulator:SOC; see `hexkiln devices`"},
      {.name = "--input",
       .value = &inputs_.files,
       .help = "NAME=FILE, a .npy, .pb or .raw file",
       .one_each = true},
      {.name = "--shape",
       .value = &inputs_.shapes,
       .help = "NAME=1x128: seeded random data, or a .raw file's shape",
       .one_each = true},
      {"--vtcm-mb", &vtcm_mb_, "Use only this much VTCM"},
      {"--no-cpu-fallback", &no_cpu_fallback_, "Fail unless every node runs on the NPU"},
  };
  arguments.insert(arguments.end(), own);
  return arguments;
}

Result<host::Job> ModelCommand::PrepareJob(std::map<std::string, std::string> ep_options) const {
  const runtime::Device device = HK_TRY(host::ChooseDevice(device_));
  Note("device: " + host::Describe(device));
  ReportDivisionTraps(wants_json);
  if (!vtcm_mb_.empty()) ep_options["vtcm_mb"] = vtcm_mb_;
  return host::Job::Prepare(HK_TRY(host::OnnxRuntime::Load()), device,
                            {model_, inputs_, !no_cpu_fallback_, std::move(ep_options)});
}

std::string ModelCommand::Summary(const Json& figures) {
  const auto count = [&](const char* name) { return figures.at(name).get<int64_t>(); };
  std::string text = fmt::format("nodes   {} on the NPU, {} on the CPU; partitions: {}\n",
                                 count("nodes_npu"), count("nodes_cpu"), count("partitions"));
  // Large models repeat the same few reasons.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const Json& refusal : figures.at("refusals")) {
    groups[{refusal.at("op"), refusal.at("reason")}].push_back(refusal.at("node"));
  }
  for (const auto& [cause, nodes] : groups) {
    const std::string more = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    text += fmt::format("on CPU  {} '{}'{}: {}\n", cause.first, nodes[0], more, cause.second);
  }
  return text +
         fmt::format("time    {:.1f} us on the DSP, {:.1f} us in all ({}); FastRPC calls: {}\n",
                     figures.at("dsp_us").get<double>(), figures.at("total_us").get<double>(),
                     figures.at("timing").get<std::string>(), count("rpc_calls"));
}

}  // namespace hexkiln::cli
