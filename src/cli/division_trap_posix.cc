#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

#include "cli/command.h"
#include "cli/division_trap.h"

namespace hexkiln::cli {
namespace {

constexpr std::string_view kMessage =
    "an integer division on the CPU failed, by zero or by overflow; random integers are often 0, "
    "so give any divisor or shape with --input";

void Write(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    std::ignore = write(descriptor, part.data(), part.size());
  }
}

// A signal handler: it may not allocate, and cannot return.
template <bool kAsJson>
void ReportAndExit(int /*signal*/) {
  static std::atomic_flag reported;
  while (reported.test_and_set()) pause();  // several of a kernel's threads may trap at once
  Write(STDERR_FILENO, {"hexkiln: ", kMessage, "\n"});
  if (kAsJson) Write(STDOUT_FILENO, {R"({"error": {"message": ")", kMessage, "\"}}\n"});
  _exit(kExitFailed);
}

}  // namespace

void ReportDivisionTraps(bool as_json) {
  std::signal(SIGFPE, as_json ? ReportAndExit<true> : ReportAndExit<false>);
}

}  // namespace hexkiln::cli
