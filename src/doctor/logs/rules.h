// What the lines of a log mean, as data. Patterns are RE2's, ignore letter case, and may match
// anywhere in a line of lines.h. A pattern's group, if it has one, is the file that the line is
// about.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "doctor/causes.h"

namespace hexkiln::doctor {

// The heaviest line of a log decides; of equals, the earliest.
enum class Weight : uint8_t {
  kStray,     // an error, but of nothing in the chain; counts only if no line is about the chain
  kOrdinary,  // about the chain, and nothing is wrong
  kRoutine,   // looks like an error, and appears in healthy runs
  kFailure,   // something failed, and the line does not say why
  kHint,      // may appear in healthy runs, so it counts only beside a failure
  kSearch,    // the loader looks for a library; of searches left open the latest decides
  kPossible,  // the usual reason for this line
  kLikely,
  kCertain,  // the line states the cause
};

struct Rule {
  CauseId cause;
  Weight weight;
  const char* pattern;
  const char* fix = nullptr;  // if the line tells more than the cause's standard fix
};

// A line is read by the first rule that matches it, so specific rules come first.
std::span<const Rule> Rules();

// A line which shows that earlier trouble has passed.
struct Recovery {
  const char* pattern;         // with a group, it withdraws the earlier lines about that file
  std::string_view causes;     // and those of these causes, separated by spaces
  CauseId rules_out = "none";  // after this, only a certain line can name that cause
};

std::span<const Recovery> Recoveries();

}  // namespace hexkiln::doctor
