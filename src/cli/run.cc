#include <map>

#include "cli/command.h"
#include "host/job.h"

namespace hexkiln::cli {
namespace {

// Adds the tensors to both forms of the report.
void List(const std::string& role, std::span<const host::NamedTensor> tensors,
          std::span<const std::filesystem::path> files, Report& report) {
  Json& list = report.json[role + "s"] = Json::array();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, tensor] = tensors[i];
    list.push_back({{"name", name}, {"type", TypeName(tensor.type)}, {"shape", tensor.shape}});
    report.text += fmt::format("{:<8}{}: {} {}", role, name, TypeName(tensor.type),
                               graph::ShapeText(tensor.shape));
    if (!files.empty()) {
      list.back()["file"] = files[i].string();
      report.text += ", in " + files[i].string();
    }
    report.text += '\n';
  }
}

std::string Summary(const Json& figures) {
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

class RunCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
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
        {"--output-dir", &output_dir_, "Write each output to <name>.npy in this folder"},
        {"--no-cpu-fallback", &no_cpu_fallback_, "Fail unless every node runs on the NPU"},
    };
  }

  Result<Report> Run() override {
    const runtime::Device device = HK_TRY(host::ChooseDevice(device_));
    Note("device: " + host::Describe(device));
    const host::OnnxRuntime ort = HK_TRY(host::OnnxRuntime::Load());
    const host::Job job = HK_TRY(host::Job::Prepare(
        ort, device, {.model = model_, .inputs = inputs_, .cpu_fallback = !no_cpu_fallback_}));
    const std::vector<host::NamedTensor> outputs = HK_TRY(job.Run());
    std::vector<std::filesystem::path> files;
    if (!output_dir_.empty()) files = HK_TRY(host::WriteNpyFiles(output_dir_, outputs));

    Report report;
    report.json = Json::parse(HK_TRY(job.Report()));
    List("input", job.inputs(), {}, report);
    List("output", outputs, files, report);
    report.text += Summary(report.json);
    return report;
  }

 private:
  std::string model_;
  std::string device_;
  host::InputChoices inputs_;
  std::string output_dir_;
  bool no_cpu_fallback_ = false;
};

const bool registered = Register<RunCommand>("run", "Run an ONNX model once");

}  // namespace
}  // namespace hexkiln::cli
