// Steps that run in a child process, and what became of each.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::doctor {

enum class StageStatus : uint8_t { kOk, kFailed, kSkipped };
std::string_view StatusName(StageStatus status);

struct Stage {
  std::string name;
  StageStatus status = StageStatus::kSkipped;
  std::string detail;  // what was seen, why it was skipped, or the original error

  // Of a failure.
  std::string_view cause;  // an id of causes.h
  std::string fix;
  std::string log;  // the start of what the process printed
};

// What a step that did not fail has seen.
struct Note {
  std::string text;
  bool skipped = false;  // there was nothing to check
};

struct Step {
  std::string name;
  std::function<Result<Note>()> run;
  std::string_view cause = "unknown";  // of a failure that neither its error nor the log explains
};

// Whether the process ends as an application does, with its libraries' destructors. A fault there
// is the last step's.
enum class Exit : uint8_t { kAtOnce, kNormally };

// Runs the steps in one new process. Gives a stage for each, up to the first that fails.
Result<std::vector<Stage>> RunSteps(std::span<const Step> steps, std::chrono::seconds limit,
                                    Exit exit = Exit::kAtOnce);

// Null if none failed.
const Stage* FirstFailure(std::span<const Stage> stages);

// For a terminal.
std::string Render(std::span<const Stage> stages);

}  // namespace hexkiln::doctor
