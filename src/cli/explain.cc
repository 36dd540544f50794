#include "doctor/logs/explain.h"

#include "cli/command.h"

namespace hexkiln::cli {
namespace {

class ExplainCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {{"LOG", &log_, "The log; by default, standard input"}};
  }

  Result<Report> Run() override {
    const doctor::Explanation explanation = HK_TRY(doctor::ExplainFile(log_));
    std::vector<std::string> evidence;
    Json lines = Json::array();
    for (const auto& [number, text] : explanation.evidence) {
      evidence.push_back(text);
      lines.push_back(number);
    }
    Json codes = Json::array();
    for (const auto& [family, number, meaning] : explanation.codes) {
      codes.push_back({{"family", family}, {"code", number}, {"meaning", meaning}});
    }
    const std::string_view confidence = explanation.confidence;
    return Report{.json = {{"cause", explanation.cause},
                           {"confidence", confidence.empty() ? Json() : Json(confidence)},
                           {"evidence", fmt::to_string(fmt::join(evidence, "\n"))},
                           {"lines", lines},
                           {"fix", explanation.fix},
                           {"codes", codes},
                           {"other_causes", explanation.other_causes}},
                  .text = Render(explanation)};
  }

 private:
  std::string log_ = "-";
};

const bool registered = Register<ExplainCommand>("explain", "Name the root cause in a log");

}  // namespace
}  // namespace hexkiln::cli
