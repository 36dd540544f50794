// When the matrix unit does what threads have asked of it. It works in order, behind them.
#pragma once

#include <vector>

#include "emulator/core/thread.h"
#include "emulator/hmx/operands.h"
#include "emulator/timing/constants.h"

namespace hexkiln::emulator::hmx {

// Each call stalls the thread while the queue is full, and moves the thread's HMX engine on to the
// cycle at which the operation is complete.
class Queue {
 public:
  explicit Queue(const Timing& timing);

  void Clear(Thread& thread) { Push(thread, timing_.clear_cycles); }
  void LoadBias(Thread& thread);
  void Accumulate(Thread& thread, const Multiply& multiply);
  void Convert(Thread& thread, bool floats);
  // What takes a place in the queue but no time of its own.
  void Pass(Thread& thread) { Push(thread, 0); }

 private:
  // Gives the operation's start.
  double Push(Thread& thread, double cycles, double earliest = 0);
  void ChargeOwnHvx(const Thread& thread);

  HmxTiming timing_;
  int hvx_issue_cycles_;
  std::vector<Cycle> starts_;  // of the latest operations, as a ring
  size_t oldest_ = 0;
  double free_at_ = 0;
  double next_bias_at_ = 0;
  double slowdown_ = 1;

  // The thread that issued the latest operation, as it was then.
  int issuer_ = -1;
  double issued_at_ = 0;
  uint64_t issuer_hvx_packets_ = 0;
};

}  // namespace hexkiln::emulator::hmx
