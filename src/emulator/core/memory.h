// Memory as programs reach it: with permissions, hazards and the time that it takes.
#pragma once

#include <cstdint>
#include <vector>

#include "emulator/core/address_space.h"
#include "emulator/core/agent.h"

namespace hexkiln::emulator {

class Machine;

enum class Maintenance : uint8_t { kClean = 1, kInvalidate = 2, kCleanAndInvalidate = 3 };

// Threads use Thread::Load and its like, which lead here.
class Memory : public AddressSpace {
 public:
  explicit Memory(Machine& machine) : machine_(machine) {}

  // An access by an HMX queue or a DMA engine, which lasts until `engine.now`. Faults unless the
  // bytes lie in one mapping that permits it, and checks for hazards. Takes no time and books no
  // bandwidth. The caller moves the bytes, now or later.
  const uint8_t* Read(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache = false);
  uint8_t* Write(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache = false);

  // Stores an aligned word, such as the one with a descriptor's done bit. A thread that loads it
  // comes after all that the engine did up to `at`.
  void Publish(Engine& engine, Cycle at, uint32_t address, uint32_t value);

  // Books DDR bandwidth, which all readers and writers share. Returns when the last byte has moved.
  Cycle BookDdr(Cycle start, uint64_t bytes);
  uint64_t ddr_bytes() const { return ddr_bytes_; }

  // Data cache maintenance, in the thread's time. Unmapped parts of the range are passed over.
  void Maintain(Thread& thread, Maintenance what, uint32_t address, uint32_t bytes);
  void MaintainAll(Thread& thread, Maintenance what);

  // A call returns: the host may now read and write the mappings of kind kSharedDdr. Bytes that
  // were written there and not cleaned are a hazard, and so is a later read of a line that the
  // host changes while it is cached.
  void HandToHost(Thread& thread);

 private:
  Machine& machine_;
  Calendar ddr_;
  uint64_t ddr_bytes_ = 0;
};

}  // namespace hexkiln::emulator
