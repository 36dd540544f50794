#include "host/profile/profile.h"

#include "base/file.h"
#include "cli/model_command.h"

namespace hexkiln::cli {
namespace {

class ProfileCommand : public ModelCommand {
 public:
  std::vector<Argument> Arguments() override {
    return ModelArguments({
        {"--trace", &trace_, "Write a trace for Perfetto to this file"},
        {"--html", &html_, "Write a report with the timeline to this file"},
    });
  }

  Result<Report> Run() override {
    const host::Job job = HK_TRY(PrepareJob({{"profiling_level", "detailed"}}));
    HK_TRY(job.Run());
    const host::Profile profile = host::Profile::FromReport(HK_TRY(job.Report()));
    if (!trace_.empty()) HK_TRY(WriteFile(trace_, ToTrace(profile)));
    if (!html_.empty()) {
      HK_TRY(WriteFile(html_, ToHtml(profile, std::filesystem::path(model()).filename().string())));
    }
    Report report{.json = Json::parse(ToJson(profile))};
    report.text = ToText(profile) + Summary(report.json);
    return report;
  }

 private:
  std::string trace_;
  std::string html_;
};

const bool registered =
    Register<ProfileCommand>("profile", "Show where an inference spends its time");

}  // namespace
}  // namespace hexkiln::cli
