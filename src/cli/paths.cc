#include "cli/command.h"
#include "host/installation.h"

namespace hexkiln::cli {
namespace {

class PathsCommand : public Command {
 public:
  std::vector<Argument> Arguments() override { return {}; }

  Result<Report> Run() override {
    Report report;
    for (const auto& [part, path] : HK_TRY(host::Paths())) {
      report.json[part] = path;
      report.text += fmt::format("{:<14}{}\n", part, path);
    }
    return report;
  }
};

const bool registered = Register<PathsCommand>("paths", "Say where Hexkiln's parts are");

}  // namespace
}  // namespace hexkiln::cli
