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

constexpr uint8_t AgentOf(int thread, Port port) {
  return thread * kPorts + static_cast<int>(port);
}
constexpr int ThreadOf(int agent) { return agent / kPorts; }
constexpr Port PortOf(int agent) { return static_cast<Port>(agent % kPorts); }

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

// A thread's recent views. Whoever loads what it stored learns what it knew at that time.
class ViewHistory {
 public:
  void Add(Cycle cycle, const View& view) {
    Entry& entry = entries_[count_++ % kKept];
    entry.since = cycle;
    entry.view.size = view.size;  // views only grow
    std::copy_n(view.complete.begin(), view.size, entry.view.complete.begin());
  }

  // Further back than is kept, gives the oldest: that may hide a race, but never invents one.
  const View& At(Cycle cycle) const {
    uint64_t index = std::max<uint64_t>(count_, 1) - 1;
    while (index > 0 && count_ - index < kKept && entries_[index % kKept].since > cycle) --index;
    return entries_[index % kKept].view;
  }

 private:
  static constexpr uint64_t kKept = 16;

  struct Entry {
    Cycle since = 0;
    View view;
  };
  std::array<Entry, kKept> entries_;
  uint64_t count_ = 0;
};

// A thread's HMX queue or DMA engine. It takes on the thread's view when given work (Thread::Hand),
// and the thread takes on its view when it waits for that work (Thread::Await, Memory::Publish).
struct Engine {
  Thread* thread = nullptr;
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
