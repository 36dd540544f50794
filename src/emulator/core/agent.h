// Who accesses memory, and what each is known to come after. These are vector clocks whose ticks
// are modelled cycles, so a race is found whether or not it happened to do harm in this run.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "emulator/core/clock.h"

namespace hexkiln::emulator {

class Thread;

inline constexpr int kMaxThreads = 32;  // alive at once

// The four ways in which a thread reaches memory. All but the first run behind it.
enum class Port : uint8_t { kScalar, kVectorStore, kHmx, kDma };
inline constexpr int kPorts = 4;

// For each agent, the cycle up to which its accesses are known to be complete.
struct View {
  std::array<Cycle, kMaxThreads * kPorts> complete{};
  int size = 0;  // the entries from here on are zero

  void Raise(int agent, Cycle cycle) {
    complete[agent] = std::max(complete[agent], cycle);
    size = std::max(size, agent + 1);
  }
  void Merge(const View& other) {
    for (int i = 0; i < other.size; ++i) complete[i] = std::max(complete[i], other.complete[i]);
    size = std::max(size, other.size);
  }
};

// A thread's HMX queue or DMA engine. It takes on the thread's view when given work (Thread::Hand),
// and the thread takes on its view when it waits for that work (Thread::Await, Memory::Publish).
struct Engine {
  Thread* thread = nullptr;
  Port port = Port::kDma;
  uint8_t agent = 0;
  Cycle now = 0;    // set this before an access: when that access will be complete
  uint32_t pc = 0;  // of the packet that gave it work
  View view;
};

// What a mutex, semaphore or barrier carries from Thread::Release to Thread::Acquire.
struct SyncPoint {
  View view;
  Cycle released = 0;
};

}  // namespace hexkiln::emulator
