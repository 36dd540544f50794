#include "emulator/hmx/queue.h"

#include <algorithm>
#include <cmath>

#include "emulator/core/machine.h"

namespace hexkiln::emulator::hmx {
namespace {

// Another thread counts as running HVX if it did this recently. Threads take turns, so their clocks
// differ by some hundreds of cycles.
constexpr Cycle kRecentCycles = 1000;
// A stretch of code that fills this share of its thread's HVX issue slots counts as heavy. Assumed.
constexpr double kHeavyHvxShare = 0.5;

bool OthersRunHvx(const Thread& thread) {
  return std::ranges::any_of(thread.machine().threads(), [&](const Thread* other) {
    return other != &thread && other->hvx_packets != 0 &&
           other->last_hvx + kRecentCycles > thread.now;
  });
}

}  // namespace

Queue::Queue(const Timing& timing)
    : timing_(timing.hmx),
      hvx_issue_cycles_(timing.hvx.issue_cycles),
      starts_(timing.hmx.queue_depth) {}

void Queue::LoadBias(Thread& thread) {
  next_bias_at_ = Push(thread, timing_.bias_cycles, next_bias_at_) + timing_.bias_interval_cycles;
}

void Queue::Accumulate(Thread& thread, const Multiply& multiply) {
  double cycles = static_cast<double>(multiply.ChannelsDone()) / kChannels * multiply.accumulators;
  if (multiply.element == Element::kHalf) {
    cycles *= timing_.half_tile_cycles;
  } else {
    cycles *=
        2 * (multiply.accumulators == 2 ? timing_.wide_byte_tile_cycles : timing_.byte_tile_cycles);
  }
  if (multiply.weight_range_bytes > multiply.WeightBytesNeeded()) {
    cycles *= timing_.long_range_slowdown;
  }
  Push(thread, cycles);
}

void Queue::Convert(Thread& thread, bool floats) {
  Push(thread, floats ? timing_.half_read_out_cycles : timing_.byte_read_out_cycles);
}

// HVX work that the thread has done since its last operation has held the unit back, for as long as
// the unit was busy.
void Queue::ChargeOwnHvx(const Thread& thread) {
  if (thread.index() != issuer_) return;
  const double speed = slowdown_ / timing_.slowdown_with_own_hvx;
  const double hvx_cycles = (thread.hvx_packets - issuer_hvx_packets_) * hvx_issue_cycles_;
  const double overlap = std::min(
      {thread.now - issued_at_, hvx_cycles / kHeavyHvxShare, (free_at_ - issued_at_) / speed});
  free_at_ += overlap * (1 - speed);
}

double Queue::Push(Thread& thread, double cycles, double earliest) {
  thread.StallUntil(starts_[oldest_]);
  ChargeOwnHvx(thread);
  slowdown_ = OthersRunHvx(thread) ? timing_.slowdown_beside_hvx : 1;

  const double start = std::max({free_at_, earliest, static_cast<double>(thread.now)});
  free_at_ = start + cycles * slowdown_;
  starts_[oldest_] = static_cast<Cycle>(start);
  oldest_ = (oldest_ + 1) % starts_.size();

  issuer_ = thread.index();
  issued_at_ = thread.now;
  issuer_hvx_packets_ = thread.hvx_packets;
  thread.Hand(thread.hmx);
  thread.hmx.now = static_cast<Cycle>(std::ceil(free_at_)) + timing_.result_cycles;
  return start;
}

}  // namespace hexkiln::emulator::hmx
