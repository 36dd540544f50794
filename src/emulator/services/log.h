// What the DSP has to say: its log lines, and why services refused what they were asked.
#pragma once

#include <deque>
#include <string>
#include <string_view>

namespace hexkiln::emulator {

class Machine;

class Log {
 public:
  explicit Log(Machine& machine);

  // Written to standard error, with the option log=on.
  void Print(std::string_view line) const;

  // Printed too, and kept as a possible reason should the current call fail.
  void Note(std::string line);

  // The latest notes since the last time, on one line.
  std::string TakeNotes();

 private:
  bool printing_;
  std::deque<std::string> notes_;
};

}  // namespace hexkiln::emulator
