// Random machine states, rich in the values at which arithmetic goes wrong.
#pragma once

#include <vector>

#include "emulator/oracle/bench.h"
#include "isa/random_code.h"

namespace hexkiln::test {

class Values {
 public:
  explicit Values(Random& random);

  // Fills the first `bytes` of a state. Its addresses point nowhere yet.
  State RandomState(uint32_t bytes);

 private:
  void Fill(void* destination, size_t bytes);

  Random& random_;
  std::vector<uint64_t> pool_;  // in stretches of one kind: edges of bytes, of floats and so on
};

}  // namespace hexkiln::test
