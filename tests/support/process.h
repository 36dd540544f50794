#pragma once

#include <string>
#include <vector>

namespace hexkiln::test {

struct ProcessResult {
  int status;  // 128 + the signal, if one ended it
  std::string out;
  std::string err;
};

// Runs a program, looked for on PATH, to its end, with no shell. Throws if it cannot be started.
ProcessResult RunProcess(const std::vector<std::string>& command);

// Its standard output. Throws, with its standard error, unless it exits with 0.
std::string MustRun(const std::vector<std::string>& command);

}  // namespace hexkiln::test
