#include <algorithm>

#include "base/text.h"
#include "doctor/causes.h"
#include "doctor/doctor.h"

namespace hexkiln::doctor {
namespace {

std::string Details(const Finding& finding, int indent) {
  std::string text;
  for (const std::string& line : finding.evidence) {
    text += fmt::format("{:{}}{}\n", "", indent, Printable(line));
  }
  if (!finding.fix.empty())
    text +=
        fmt::format("{:{}}{}: {}\n", "", indent,
                    finding.severity == Severity::kInfo ? "Next" : "Fix", Printable(finding.fix));
  return text;
}

}  // namespace

std::string_view LinkName(Link link) {
  constexpr std::string_view kNames[] = {
      "system",          "environment", "host libraries", "ONNX Runtime", "backend and stub",
      "FastRPC library", "device",      "DSP firmware",   "skel",         "models"};
  return kNames[static_cast<int>(link)];
}

std::string_view SeverityName(Severity severity) {
  constexpr std::string_view kNames[] = {"error", "warning", "info"};
  return kNames[static_cast<int>(severity)];
}

std::vector<std::pair<Link, std::string_view>> Diagnosis::Statuses() const {
  std::map<Link, std::string_view> statuses;
  for (const Finding& finding : findings) {  // the gravest come first
    std::string_view& status = statuses[finding.link];
    if (!status.empty() && status != "ok") continue;
    status = finding.severity == Severity::kError     ? "broken"
             : finding.severity == Severity::kWarning ? "warning"
             : finding.cause == "unknown"             ? "unknown"
                                                      : "ok";
  }
  return {statuses.begin(), statuses.end()};
}

std::string Render(const Diagnosis& diagnosis) {
  const std::vector<Finding>& findings = diagnosis.findings;
  std::string text = "No broken link found.\n";
  if (!diagnosis.ok()) {
    const Finding& first = findings.front();
    text = fmt::format("First broken link: {} ({})\n  {}.\n{}", LinkName(first.link), first.cause,
                       FindCause(first.cause)->meaning, Details(first, 2));
  }
  text += "\n";
  for (const auto& [link, status] : diagnosis.Statuses()) {
    text += fmt::format("{:<9}{}\n", status == "broken" ? "BROKEN" : status, LinkName(link));
    for (const Finding& finding : findings) {
      if (finding.link != link) continue;
      if (finding.severity == Severity::kInfo) {
        text += Details(finding, 11);
      } else if (&finding == findings.data() && !diagnosis.ok()) {
        text += fmt::format("{:11}error: {} (see above)\n", "", finding.cause);
      } else {
        text += fmt::format("{:11}{}: {}\n{}", "", SeverityName(finding.severity), finding.cause,
                            Details(finding, 13));
      }
    }
  }
  return text;
}

}  // namespace hexkiln::doctor
