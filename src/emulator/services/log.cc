// The log, and the functions of inc/HAP_debug.h in qualcomm/fastrpc.
#include "emulator/services/log.h"

#include <fmt/ranges.h>

#include <cstdio>

#include "base/text.h"
#include "emulator/services/printf.h"
#include "emulator/services/service.h"

namespace hexkiln::emulator {
namespace {

constexpr size_t kMaxNotes = 3;
constexpr uint32_t kMaxLineBytes = 255;
constexpr uint32_t kLevelError = 3;
constexpr uint32_t kLevelFatal = 4;
constexpr uint32_t kFilteredAtRunTime = 0x20;

void LogLine(Thread& thread, uint32_t level, Address file, int32_t line, std::string_view text) {
  std::string entry =
      fmt::format("{}:{}: {}", file == 0 ? "" : ReadText(thread, file, kMaxLineBytes), line,
                  Trim(text.substr(0, kMaxLineBytes)));
  level &= ~kFilteredAtRunTime;
  if (level == kLevelError || level == kLevelFatal) {
    PartOf<Log>(thread).Note(std::move(entry));
  } else {
    PartOf<Log>(thread).Print(entry);
  }
}

void Debug(Thread& thread, Address text, uint32_t level, Address file, int32_t line) {
  LogLine(thread, level, file, line, ReadText(thread, text, kMaxLineBytes));
}

void DebugFormatted(Thread& thread, uint32_t level, Address file, int32_t line, Address format) {
  LogLine(thread, level, file, line, Printf(thread, format, UnnamedArguments(thread)));
}

constexpr Service kServices[] = {
    {"HAP_debug", Bound<Debug>},
    {"HAP_debug_v2", Bound<DebugFormatted>},
    {"HAP_debug_runtime", Bound<DebugFormatted>},
};

}  // namespace

Log::Log(Machine& machine) : printing_(machine.options().log) {}

void Log::Print(std::string_view line) const {
  if (printing_) std::fprintf(stderr, "dsp: %s\n", Printable(line).c_str());
}

void Log::Note(std::string line) {
  Print(line);
  notes_.push_back(std::move(line));
  if (notes_.size() > kMaxNotes) notes_.pop_front();
}

std::string Log::TakeNotes() {
  return fmt::format("{}", fmt::join(std::exchange(notes_, {}), "; "));
}

std::span<const Service> LogServices() { return kServices; }

}  // namespace hexkiln::emulator
