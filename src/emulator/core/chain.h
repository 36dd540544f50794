// The steps of a block lie in one array, and each ends by calling the next. An optimiser makes that
// a jump, which costs the host half as much as a loop of calls does. The handlers of HVX, HMX and
// DMA need not know: RunUnit calls them.
#pragma once

#include "emulator/core/thread.h"

namespace hexkiln::emulator {

[[gnu::always_inline]] inline void RunNext(Thread& thread, const Step& step) {
  const Step& next = (&step)[1];
  next.run(thread, next);
}

// What a timed step does first.
[[gnu::always_inline]] inline void CatchUp(Thread& thread, const Step& step) {
  thread.now += step.cycles;
  thread.pc = step.pc;
}

inline void RunUnit(Thread& thread, const Step& step) {
  CatchUp(thread, step);
  step.unit_handler(thread, step);
  RunNext(thread, step);
}

template <bool kWanted>
void RunIf(Thread& thread, const Step& step) {
  if ((thread.At<uint32_t>({step.condition}) & 1) == kWanted) return step.if_taken(thread, step);
  thread.now += step.cycles;
  RunNext(thread, step);
}

}  // namespace hexkiln::emulator
