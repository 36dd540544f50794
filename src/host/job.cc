#include "host/job.h"

#include <nlohmann/json.hpp>

#include "base/shared_library.h"
#include "hexkiln/ep.h"

namespace hexkiln::host {

// An open report of hexkiln/ep.h.
struct Job::PluginReport {
  static Result<std::shared_ptr<PluginReport>> Open(const std::string& plugin) {
    const SharedLibrary library =
        HK_TRY(Within("cannot load the plugin", SharedLibrary::Open(plugin)));
    const auto open = library.Find<decltype(HexkilnEpOpenReport)>("HexkilnEpOpenReport");
    const auto read = library.Find<decltype(HexkilnEpReadReport)>("HexkilnEpReadReport");
    const auto close = library.Find<decltype(HexkilnEpCloseReport)>("HexkilnEpCloseReport");
    if (!open || !read || !close) return Failed("{} is not Hexkiln's plugin", plugin);
    return std::shared_ptr<PluginReport>(new PluginReport{open(), read},
                                         [library, close](PluginReport* report) {
                                           close(report->id);
                                           delete report;
                                         });
  }

  Result<std::string> Read() const {
    if (const char* json = read(id)) return json;
    return Failed("the plugin has lost its report");
  }

  uint64_t id;
  decltype(&HexkilnEpReadReport) read;
};

namespace {

// ONNX Runtime says only that some node is left for the CPU.
Error ExplainRefusal(Error error, const std::string& report) {
  const nlohmann::json refusals = nlohmann::json::parse(report).at("refusals");
  if (error.kind != ErrorKind::kUnsupported || refusals.empty()) return error;
  const auto field = [&](const char* name) { return refusals[0].at(name).get<std::string>(); };
  error.message = fmt::format("CPU fallback is disabled, and the NPU cannot run node '{}' ({}): {}",
                              field("node"), field("op"), field("reason"));
  if (refusals.size() > 1) error.message += fmt::format(" (and {} more)", refusals.size() - 1);
  return error;
}

}  // namespace

Result<Job> Job::Prepare(const OnnxRuntime& ort, const runtime::Device& device,
                         const JobOptions& options) {
  const std::string plugin = HK_TRY(Paths())["ep"];
  Job job;
  job.report_ = HK_TRY(PluginReport::Open(plugin));
  HK_TRY(ort.RegisterPlugin(device.emulated ? "hexkiln.virtual" : "hexkiln", plugin));

  SessionOptions session_options{.ep_name = HEXKILN_EP_NAME,
                                 .ep_options = options.ep_options,
                                 .cpu_fallback = options.cpu_fallback};
  session_options.ep_options["device"] = device.name;
  session_options.ep_options["report_id"] = std::to_string(job.report_->id);
  Result<Session> session = ort.Open(options.model, session_options);
  if (!session && !options.cpu_fallback) {
    return Failure(ExplainRefusal(session.error(), HK_TRY(job.Report())));
  }
  job.session_ = HK_TRY(std::move(session));
  job.inputs_ = HK_TRY(MakeInputs(job.session_.inputs(), options.inputs));
  return job;
}

Result<std::string> Job::Report() const { return report_->Read(); }

}  // namespace hexkiln::host
