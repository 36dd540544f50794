// Memory as programs reach it: with permissions, hazards and the time that it takes.
#pragma once

#include <cstdint>
#include <vector>

#include "emulator/core/address_space.h"
#include "emulator/core/agent.h"
#include "emulator/timing/constants.h"

namespace hexkiln::emulator {

class Machine;
struct Access;

enum class Maintenance : uint8_t { kClean = 1, kInvalidate = 2, kCleanAndInvalidate = 3 };

// Threads use Thread::Load and its like, which lead here.
class Memory : public AddressSpace {
 public:
  Memory(Machine& machine, const MemoryTiming& timing);

  // An access by an HMX queue or a DMA engine, which lasts until `engine.now`. Faults unless the
  // bytes lie in one mapping that permits it, and checks for hazards. Takes no time and books no
  // bandwidth. The caller moves the bytes, now or later.
  const uint8_t* Read(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache = false);
  uint8_t* Write(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache = false);

  // Stores an aligned word, such as the one with a descriptor's done bit. A thread that loads it
  // comes after all that the engine did up to `at`.
  void Publish(Engine& engine, Cycle at, uint32_t address, uint32_t value);

  // Books DDR bandwidth, which all readers and writers share. Returns when the last byte has moved.
  // Others wait for what is booked, so book a long transfer in pieces, as time passes.
  Cycle BookDdr(Cycle start, uint64_t bytes);
  uint64_t ddr_bytes() const { return ddr_bytes_; }

  // Data cache maintenance, in the thread's time. Unmapped parts of the range are passed over.
  void Maintain(Thread& thread, Maintenance what, uint32_t address, uint32_t bytes);
  void MaintainAll(Thread& thread, Maintenance what);

  // A call returns, and the host may change the mappings of kind kSharedDdr. It is a hazard to
  // read a line that changed while it was cached.
  void HandToHost();
  // The host is to read these bytes: a hazard, if the DSP has written some and not cleaned them.
  void CheckCleaned(Thread& thread, uint32_t address, uint32_t bytes);

 private:
  friend class Machine;
  friend class Thread;

  // What is rare takes its Access by value: a reference would keep the common path from holding it
  // in registers.

  // The bytes, or a fault in the name of `access`.
  uint8_t* Check(const Access& access, uint32_t address, uint64_t bytes, Permission needed) const;
  [[noreturn]] void Refuse(Access access, uint32_t address, uint64_t bytes,
                           Permission needed) const;
  void Hazard(const Access& access, std::string_view rule, std::string details) const;
  std::string Describe(uint32_t address) const;

  // Races.
  void NoteRead(const Access& access, Line& line, uint32_t address) const;
  void NoteWrite(const Access& access, Line& line, uint32_t address) const;
  void Conflict(Access access, const Stamp& earlier, uint32_t address, bool reading,
                bool earlier_reading) const;
  WordStore LastStore(uint32_t address) const;

  // The data cache. Those that give a cycle give that at which the thread may go on.
  bool InL2(const Line& line) const {
    return line.l2_fill != 0 && l2_fills_ - line.l2_fill < l2_lines_;
  }
  Cycle CachedRead(const Access& access, Line& line, uint32_t address);
  Cycle CachedWrite(const Access& access, Line& line, uint32_t address);
  Cycle DirtyLine(Thread& thread, Cycle now, Line& line, uint32_t address);
  void FillL2(Line& line, Cycle start, bool in_stream);
  bool FollowsCachedLine(uint32_t address) const;
  void MarkCached(Line& line, uint32_t address, uint8_t state);
  void CheckNotStale(Access access, const Line& line, uint32_t address) const;
  void MaintainLine(Thread& thread, Maintenance what, Line& line, uint32_t address) const;

  Machine& machine_;
  MemoryTiming timing_;
  Calendar ddr_;
  Calendar l2_port_;
  uint64_t ddr_bytes_ = 0;
  uint32_t l1_lines_;
  uint32_t l2_lines_;
  uint32_t l1_fills_ = 0;
  uint32_t l2_fills_ = 0;
  std::vector<uint32_t> cached_pages_;
};

}  // namespace hexkiln::emulator
