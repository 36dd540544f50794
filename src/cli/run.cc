#include "cli/model_command.h"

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

class RunCommand : public ModelCommand {
 public:
  std::vector<Argument> Arguments() override {
    return ModelArguments({
        {"--output-dir", &output_dir_, "Write each output to <name>.npy in this folder"},
    });
  }

  Result<Report> Run() override {
    const host::Job job = HK_TRY(PrepareJob());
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
  std::string output_dir_;
};

const bool registered = Register<RunCommand>("run", "Run an ONNX model once");

}  // namespace
}  // namespace hexkiln::cli
