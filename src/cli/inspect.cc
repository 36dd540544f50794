#include "doctor/inspect.h"

#include "base/text.h"
#include "cli/command.h"

namespace hexkiln::cli {
namespace {

class InspectCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {{"FILE", &file_,
             "An ONNX, TFLite or DLC model, a QNN context binary, an ELF or PE file", true}};
  }

  Result<Report> Run() override {
    const doctor::Description description = HK_TRY(doctor::Inspect(file_));
    Add("kind", description.kind);
    AddOrNull("sdk_version", description.sdk_version, "unknown");
    AddOrNull("arch", description.arch, description.portable ? "any (not compiled)" : "unknown");
    for (const auto& detail : description.details) {
      std::visit([&](const auto& value) { Add(detail.name, value); }, detail.value);
    }
    return report_;
  }

 private:
  void Line(std::string_view name, std::string_view text) {
    report_.text += fmt::format("{:<18} {}\n", name, Printable(text));
  }

  template <class T>
  void Add(const std::string& name, const T& value) {
    report_.json[name] = value;
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      for (const std::string& item : value) Line(&item == value.data() ? name : "", item);
    } else {
      Line(name, fmt::to_string(value));
    }
  }

  void AddOrNull(const std::string& name, const std::string& value, std::string_view absent) {
    report_.json[name] = value.empty() ? Json() : Json(value);
    Line(name, value.empty() ? absent : value);
  }

  std::string file_;
  Report report_;
};

const bool registered =
    Register<InspectCommand>("inspect", "Describe a model, context, container or library");

}  // namespace
}  // namespace hexkiln::cli
