#include "compiler/schedule/timeline.h"

#include <algorithm>

namespace hexkiln::compiler {
namespace {

constexpr int64_t kSmallestUsefulGap = 100;

// Keeps scheduling linear in the number of tasks.
constexpr size_t kMaxGaps = 128;

}  // namespace

int64_t Timeline::FindStart(int64_t ready, int64_t cycles) const {
  for (auto gap = std::ranges::upper_bound(gaps_, ready, {}, &Gap::end); gap != gaps_.end();
       ++gap) {
    if (const int64_t start = std::max(ready, gap->begin); start + cycles <= gap->end) return start;
  }
  return std::max(ready, end_);
}

void Timeline::Book(int64_t start, int64_t cycles) {
  const int64_t end = start + cycles;
  auto next = gaps_.end();
  Gap around = {end_, end};
  if (start < end_) {
    next = std::ranges::upper_bound(gaps_, start, {}, &Gap::end);
    around = *next;
    next = gaps_.erase(next);
  }
  end_ = std::max(end_, end);
  for (const Gap rest : {Gap{end, around.end}, Gap{around.begin, start}}) {
    if (rest.end - rest.begin >= kSmallestUsefulGap) next = gaps_.insert(next, rest);
  }
  if (gaps_.size() > kMaxGaps) gaps_.erase(gaps_.begin());
}

}  // namespace hexkiln::compiler
