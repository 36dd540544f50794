// Timers and sleeping, in modelled time.
#include <algorithm>

#include "emulator/services/service.h"

namespace hexkiln::emulator {
namespace {

constexpr double kMaxSleepMicros = 1e12;  // keeps the cycle count far from overflow

uint64_t Pair(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

uint64_t NowMicros(Thread& thread) {
  return static_cast<uint64_t>(thread.machine().clock().Nanoseconds(thread.now) / 1e3);
}

// The timer ticks at 19.2 MHz: 96 times in 5 microseconds.
uint64_t TicksToMicros(Thread&, uint32_t low, uint32_t high) {
  const uint64_t ticks = Pair(low, high);
  return ticks / 96 * 5 + ticks % 96 * 5 / 96;
}

int Sleep(Thread& thread, uint32_t low, uint32_t high) {
  Machine& machine = thread.machine();
  const double micros = std::min(static_cast<double>(Pair(low, high)), kMaxSleepMicros);
  const Cycle until = thread.now + machine.clock().CyclesIn(micros * 1e3);
  thread.Block("a timer");
  machine.At(until, [&thread, until] { thread.Wake(until); });
  return 0;
}

constexpr Service kServices[] = {
    {"HAP_perf_get_time_us", Bound<NowMicros>},
    {"HAP_perf_qtimer_count_to_us", Bound<TicksToMicros>},
    {"HAP_timer_sleep", Bound<Sleep>},
    {"qurt_sleep", Bound<Sleep>},
};

}  // namespace

std::span<const Service> TimeServices() { return kServices; }

}  // namespace hexkiln::emulator
