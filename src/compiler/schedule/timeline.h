#pragma once

#include <cstdint>
#include <vector>

namespace hexkiln::compiler {

// When one lane is idle. A task that comes later in the order may fill an earlier gap, which is how
// weights come to be fetched ahead and independent work to overlap.
class Timeline {
 public:
  // The earliest start, not before `ready`.
  int64_t FindStart(int64_t ready, int64_t cycles) const;
  void Book(int64_t start, int64_t cycles);

  // Lets nothing more start before the end of what is booked.
  void CloseGaps() { gaps_.clear(); }

 private:
  struct Gap {
    int64_t begin;
    int64_t end;
  };

  std::vector<Gap> gaps_;  // in order
  int64_t end_ = 0;
};

}  // namespace hexkiln::compiler
