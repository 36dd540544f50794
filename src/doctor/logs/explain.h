// Names the root cause in a log, by the rules of rules.h.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "doctor/logs/codes.h"

namespace hexkiln::doctor {

struct Explanation {
  struct Line {
    uint64_t number;
    std::string text;  // printable; of a long line, the part that matters
  };

  std::string_view cause;       // an id of causes.h
  std::string_view confidence;  // "certain", "likely" or "possible"; empty if no cause is named
  std::vector<Line> evidence;   // the deciding line first
  std::string fix;
  std::vector<Code> codes;
  std::vector<std::string_view> other_causes;  // that later or weaker lines point to
};

// Takes a log of any size and encoding, in pieces.
class LogReader {
 public:
  LogReader();
  ~LogReader();

  void Feed(std::string_view bytes);
  Explanation Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Explanation ExplainText(std::string_view log);

// "-" is standard input.
Result<Explanation> ExplainFile(const std::filesystem::path& path);

// For a terminal.
std::string Render(const Explanation& explanation);

}  // namespace hexkiln::doctor
