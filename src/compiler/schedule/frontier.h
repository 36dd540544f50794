#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "protocol/program.h"

namespace hexkiln::compiler {

// A set of scheduled tasks to wait for. A lane runs in order, so only its latest one counts.
class Frontier {
 public:
  struct Entry {
    int32_t task = -1;
    int64_t seen = 0;  // when other lanes are expected to know that it has finished
  };

  void Add(int lane, Entry entry) {
    if (entry.seen > latest_[lane].seen) latest_[lane] = entry;
    time_ = std::max(time_, entry.seen);
  }

  void Add(const Frontier& other) {
    for (uint32_t lane = 0; lane < protocol::kMaxLanes; ++lane) Add(lane, other.latest_[lane]);
  }

  int64_t time() const { return time_; }
  int32_t Latest(int lane) const { return latest_[lane].task; }

 private:
  std::array<Entry, protocol::kMaxLanes> latest_ = {};
  int64_t time_ = 0;
};

}  // namespace hexkiln::compiler
