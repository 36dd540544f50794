#include "doctor/logs/explain.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>

#include "base/text.h"
#include "doctor/logs/lines.h"
#include "doctor/logs/rules.h"

namespace hexkiln::doctor {
namespace {

constexpr size_t kMaxLinesPerRule = 8;
constexpr size_t kMaxFilesPerRule = 64;
constexpr size_t kMaxEvidenceLines = 4;
constexpr size_t kMaxQuotedBytes = 600;
constexpr int64_t kAutomatonBytes = 48 << 20;

constexpr const char* kUnknownFix =
    "Run `hexkiln doctor` on the deployment. The reason is often in another log: logcat, "
    "journalctl or dmesg, or ONNX Runtime's at log_severity_level 0";

// The rules' patterns, then the recoveries'. One pass over a line tries them all.
class Patterns {
 public:
  static const Patterns& Get() {
    static const Patterns patterns;
    return patterns;
  }

  // In ascending order.
  void Match(std::string_view line, std::vector<int>& indices) const {
    all_.Match(line, &indices);
    std::ranges::sort(indices);
  }

  bool NamesFile(size_t index) const { return each_[index]->NumberOfCapturingGroups() > 0; }

  // The text that matched, and the file in it.
  std::pair<std::string_view, std::string> Locate(size_t index, std::string_view line) const {
    std::string_view parts[2];
    each_[index]->Match(line, 0, line.size(), RE2::UNANCHORED, parts, 1 + NamesFile(index));
    return {parts[0], ToLower(parts[1])};
  }

 private:
  static RE2::Options Options(int64_t max_bytes) {
    RE2::Options options(RE2::Latin1);  // in which any bytes are text
    options.set_case_sensitive(false);
    options.set_max_mem(max_bytes);
    return options;
  }

  Patterns() : all_(Options(kAutomatonBytes), RE2::UNANCHORED) {
    for (const Rule& rule : Rules()) Add(rule.pattern);
    for (const Recovery& recovery : Recoveries()) Add(recovery.pattern);
    if (!all_.Compile()) throw std::logic_error("the log rules are too large");
  }

  void Add(const char* pattern) {
    if (all_.Add(pattern, nullptr) < 0) throw std::logic_error(std::string("bad rule ") + pattern);
    each_.push_back(std::make_unique<RE2>(pattern, Options(kAutomatonBytes / 64)));
  }

  RE2::Set all_;
  std::vector<std::unique_ptr<RE2>> each_;
};

std::string Quote(std::string_view line, std::string_view match) {
  if (line.size() <= kMaxQuotedBytes) return Printable(line);
  const size_t match_end = match.data() + match.size() - line.data();
  const size_t end = std::clamp(match_end + kMaxQuotedBytes / 4, kMaxQuotedBytes, line.size());
  const size_t start = end - kMaxQuotedBytes;
  return (start > 0 ? "..." : "") + Printable(line.substr(start, kMaxQuotedBytes)) +
         (end < line.size() ? "..." : "");
}

struct Sighting {
  const Rule* rule;
  Weight weight;
  std::string file;
  Explanation::Line line;
};

bool Outweighs(const Sighting& a, const Sighting& b) {
  if (a.weight != b.weight) return a.weight > b.weight;
  // A library's needs are searched for after the library itself.
  return a.weight == Weight::kSearch ? a.line.number > b.line.number
                                     : a.line.number < b.line.number;
}

template <class T>
void AddOnce(std::vector<T>& list, T item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

// `sightings` has the deciding one first.
Explanation Conclude(std::span<const Sighting> sightings) {
  if (sightings.empty()) return {.cause = "unknown", .fix = kUnknownFix};
  const Sighting& first = sightings.front();
  const bool harmless = first.weight == Weight::kRoutine || first.weight == Weight::kOrdinary;
  const Cause& cause = first.weight > Weight::kFailure ? *first.rule->cause
                                                       : *FindCause(harmless ? "none" : "unknown");
  Explanation result{.cause = cause.id, .fix = cause.id == "unknown" ? kUnknownFix : ""};
  if (first.weight > Weight::kFailure) {
    result.fix = first.rule->fix != nullptr ? first.rule->fix : cause.fix;
    result.confidence = first.weight == Weight::kCertain  ? "certain"
                        : first.weight == Weight::kLikely ? "likely"
                                                          : "possible";
  }
  for (const Sighting& sighting : sightings) {
    const std::string_view id = sighting.rule->cause->id;
    const bool supports =
        first.weight > Weight::kFailure ? id == cause.id : sighting.weight == first.weight;
    if (supports && result.evidence.size() < kMaxEvidenceLines) {
      result.evidence.push_back(sighting.line);
    }
    if (!supports && sighting.weight >= Weight::kPossible) AddOnce(result.other_causes, id);
    if (sighting.weight < Weight::kFailure) continue;
    for (Code& code : DecodeCodes(sighting.line.text)) AddOnce(result.codes, std::move(code));
  }
  return result;
}

}  // namespace

struct LogReader::State {
  void Read(uint64_t number, std::string_view line) {
    patterns.Match(line, matches);
    for (const size_t index : matches) {
      if (index >= Rules().size()) Recover(index, line);
    }
    if (!matches.empty() && static_cast<size_t>(matches.front()) < Rules().size()) {
      Record(matches.front(), number, line);
    }
  }

  void Record(size_t index, uint64_t number, std::string_view line) {
    std::vector<Sighting>& list = by_rule[index];
    if (list.size() >= (patterns.NamesFile(index) ? kMaxFilesPerRule : kMaxLinesPerRule)) return;
    if (!list.empty() && list.back().line.number == number) return;  // pieces of a long line
    auto [match, file] = patterns.Locate(index, line);
    if (!file.empty() && std::ranges::count(list, file, &Sighting::file) > 0) return;
    const Rule& rule = Rules()[index];
    const bool refuted =
        rule.weight != Weight::kCertain && std::ranges::count(ruled_out, rule.cause->id) > 0;
    list.push_back({&rule,
                    refuted ? std::min(rule.weight, Weight::kFailure) : rule.weight,
                    std::move(file),
                    {number, Quote(line, match)}});
  }

  void Recover(size_t index, std::string_view line) {
    const Recovery& recovery = Recoveries()[index - Rules().size()];
    if (recovery.rules_out->id != "none") AddOnce(ruled_out, recovery.rules_out->id);
    const std::string file = patterns.NamesFile(index) ? patterns.Locate(index, line).second : "";
    const std::vector<std::string_view> causes = Split(recovery.causes, ' ');
    for (std::vector<Sighting>& list : by_rule) {
      std::erase_if(list, [&](const Sighting& sighting) {
        return (!file.empty() && sighting.file == file) ||
               std::ranges::count(causes, sighting.rule->cause->id) > 0;
      });
    }
  }

  const Patterns& patterns = Patterns::Get();
  LineSplitter lines{[this](uint64_t number, std::string_view line) { Read(number, line); }};
  std::vector<int> matches;
  std::vector<std::vector<Sighting>> by_rule{Rules().size()};
  std::vector<std::string_view> ruled_out;
};

LogReader::LogReader() : state_(std::make_unique<State>()) {}
LogReader::~LogReader() = default;

void LogReader::Feed(std::string_view bytes) { state_->lines.Feed(bytes); }

Explanation LogReader::Finish() {
  state_->lines.Finish();
  std::vector<Sighting> sightings;
  for (const auto& list : state_->by_rule)
    sightings.insert(sightings.end(), list.begin(), list.end());
  if (std::ranges::count(sightings, Weight::kFailure, &Sighting::weight) == 0) {
    for (Sighting& sighting : sightings) {
      if (sighting.weight == Weight::kHint) sighting.weight = Weight::kRoutine;
    }
  }
  std::ranges::stable_sort(sightings, Outweighs);
  return Conclude(sightings);
}

Explanation ExplainText(std::string_view log) {
  LogReader reader;
  reader.Feed(log);
  return reader.Finish();
}

Result<Explanation> ExplainFile(const std::filesystem::path& path) {
  const auto refuse = [&] {
    return BadInput("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  };
  // Not ReadFile: a log may be a pipe, and larger than memory.
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) return refuse();
  LogReader reader;
  std::string buffer(size_t{1} << 16, '\0');
  while (std::feof(file) == 0) {
    const size_t size = std::fread(buffer.data(), 1, buffer.size(), file);
    if (std::ferror(file) != 0) return refuse();
    reader.Feed({buffer.data(), size});
  }
  return reader.Finish();
}

std::string Render(const Explanation& explanation) {
  std::string text = fmt::format("Cause: {}", explanation.cause);
  if (!explanation.confidence.empty()) text += fmt::format(" ({})", explanation.confidence);
  text += fmt::format("\n  {}.\n", FindCause(explanation.cause)->meaning);
  if (explanation.evidence.empty()) text += "  No line is about a model's way to the NPU.\n";
  for (const auto& [number, line] : explanation.evidence) {
    text += fmt::format("  line {}: {}\n", number, line);
  }
  if (!explanation.fix.empty()) text += fmt::format("  Fix: {}\n", explanation.fix);
  for (const std::string_view other : explanation.other_causes) {
    text += fmt::format("Also seen: {}\n", other);
  }
  for (const Code& code : explanation.codes) {
    text += fmt::format("{} {}: {}\n", code.family, code.number, code.meaning);
  }
  return text;
}

}  // namespace hexkiln::doctor
