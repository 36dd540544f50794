#include "doctor/probe/stage.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "doctor/causes.h"
#include "doctor/logs/explain.h"
#include "doctor/probe/child.h"

namespace hexkiln::doctor {
namespace {

constexpr size_t kMaxLogBytes = 8 << 10;

// A message for each step: its status as one letter, then the detail.
constexpr std::string_view kStatusLetters = "ofs";

void Work(std::span<const Step> steps, Exit exit, const Send& send) {
  for (const Step& step : steps) {
    const Result<Note> note = step.run();
    const StageStatus status = !note           ? StageStatus::kFailed
                               : note->skipped ? StageStatus::kSkipped
                                               : StageStatus::kOk;
    send(kStatusLetters[static_cast<size_t>(status)] + (note ? note->text : note.error().message));
    if (!note) return;  // without cleaning up, which could only hide this error behind a crash
  }
  if (exit == Exit::kNormally) std::exit(0);
}

}  // namespace

std::string_view StatusName(StageStatus status) {
  constexpr std::string_view kNames[] = {"ok", "failed", "skipped"};
  return kNames[static_cast<size_t>(status)];
}

Result<std::vector<Stage>> RunSteps(std::span<const Step> steps, std::chrono::seconds limit,
                                    Exit exit) {
  LogReader reader;
  std::string log;
  const ChildOutcome child =
      HK_TRY(RunInChild([&](const Send& send) { Work(steps, exit, send); }, limit,
                        [&](std::string_view bytes) {
                          reader.Feed(bytes);
                          log += bytes.substr(0, kMaxLogBytes - log.size());
                        }));

  std::vector<Stage> stages;
  for (const std::string& message : child.messages) {
    const size_t status = kStatusLetters.find(message[0]);
    if (stages.size() == steps.size() || status == std::string_view::npos) break;
    stages.push_back({steps[stages.size()].name, StageStatus(status), message.substr(1)});
  }
  const bool all_ran = stages.size() == steps.size();
  std::string_view cause =
      child.end == ChildOutcome::End::kTimedOut ? "process-hung" : "process-crashed";
  if (FirstFailure(stages) != nullptr) {
    cause = steps[stages.size() - 1].cause;
    reader.Feed("\n" + stages.back().detail);
  } else if (all_ran && child.end == ChildOutcome::End::kReturned) {
    return stages;
  } else {
    if (!all_ran) stages.push_back({steps[stages.size()].name});
    stages.back().status = StageStatus::kFailed;
    stages.back().detail = fmt::format("{}the process {}", all_ran ? "on its way out, " : "",
                                       child.how.empty() ? "exited with status 0" : child.how);
  }

  Stage& failed = stages.back();
  // An error that states its cause outranks the warnings before it.
  Explanation explanation = ExplainText(failed.detail);
  if (explanation.confidence != "certain") explanation = reader.Finish();
  const bool explained = !explanation.confidence.empty();
  failed.cause = explained ? explanation.cause : cause;
  failed.fix = explained ? explanation.fix : FindCause(cause)->fix;
  if (failed.fix.empty()) failed.fix = "Run `hexkiln doctor` on the deployment";
  failed.log = Trim(log);
  return stages;
}

const Stage* FirstFailure(std::span<const Stage> stages) {
  const auto failed = std::ranges::find(stages, StageStatus::kFailed, &Stage::status);
  return failed == stages.end() ? nullptr : &*failed;
}

std::string Render(std::span<const Stage> stages) {
  std::string text;
  for (const Stage& stage : stages) {
    const std::string row = fmt::format("{:<11} {:<8} {}", Printable(stage.name),
                                        StatusName(stage.status), Printable(stage.detail));
    text += fmt::format("{}\n", Trim(row));
    if (stage.status != StageStatus::kFailed) continue;
    for (const std::string_view line : Split(stage.log, '\n')) {
      if (!Trim(line).empty()) text += fmt::format("  | {}\n", Printable(Trim(line), "\t"));
    }
    text += fmt::format("  Cause: {}. {}.\n  Fix: {}\n", stage.cause,
                        FindCause(stage.cause)->meaning, stage.fix);
  }
  return text;
}

}  // namespace hexkiln::doctor
