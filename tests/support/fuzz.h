// What a fuzz target in tests/fuzz defines. tests/fuzz/CMakeLists.txt says how to run one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Feeds one input to the code under test, and returns 0.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace hexkiln::test {

// Valid inputs for the mutations to start from; at least one.
std::vector<std::string> FuzzSeeds();

// A property of every input. A fuzzer knows no failure but a crash.
inline void FuzzRequire(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

}  // namespace hexkiln::test
