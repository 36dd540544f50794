// The checks that every access makes. They are inline, and leave all that is rare to Memory.
#pragma once

#include "emulator/core/memory.h"

namespace hexkiln::emulator {

struct Access {
  Thread& thread;
  const View& view;
  Stamp stamp;
  bool is_scalar = false;

  // Whether nothing says that this comes after `earlier`, which touched some of the same bytes.
  bool RacesWith(const Stamp& earlier) const {
    static_assert(AgentOf(0, Port::kScalar) == 0 && AgentOf(0, Port::kVectorStore) == 1);
    const int own_ports = PortOf(stamp.agent) <= Port::kVectorStore ? 1 : 0;
    return (earlier.agent | own_ports) != (stamp.agent | own_ports) &&
           earlier.complete > view.complete[earlier.agent] && !(earlier.may_signal && is_scalar) &&
           earlier.first <= stamp.last && stamp.first <= earlier.last;
  }
};

// Calls `visit(address)` for each line of a range, with the access narrowed to its part.
template <class Visit>
void ForEachLine(Access& access, uint32_t address, uint32_t bytes, Visit visit) {
  while (bytes > 0) {
    const uint32_t part = std::min(bytes, kLineBytes - address % kLineBytes);
    access.stamp.first = address % kLineBytes;
    access.stamp.last = access.stamp.first + part - 1;
    visit(address);
    address += part;
    bytes -= part;
  }
}

[[gnu::always_inline]] inline void Memory::NoteRead(const Access& access, Line& line,
                                                    uint32_t address) const {
  if (access.RacesWith(line.write)) [[unlikely]] {
    Conflict(access, line.write, address, true, false);
  }
  if (line.reads[0].agent != access.stamp.agent) line.reads[1] = line.reads[0];
  line.reads[0] = access.stamp;
}

[[gnu::always_inline]] inline void Memory::NoteWrite(const Access& access, Line& line,
                                                     uint32_t address) const {
  if (access.RacesWith(line.write)) [[unlikely]] {
    Conflict(access, line.write, address, false, false);
  }
  for (const Stamp& read : line.reads) {
    if (access.RacesWith(read)) [[unlikely]] {
      Conflict(access, read, address, false, true);
    }
  }
  line.write = access.stamp;
}

[[gnu::always_inline]] inline Cycle Memory::CachedRead(const Access& access, Line& line,
                                                       uint32_t address) {
  if ((line.state & kFresh) == 0) [[unlikely]] {
    CheckNotStale(access, line, address);
    MarkCached(line, address, kFresh);
  }
  if (!InL2(line)) [[unlikely]] {
    FillL2(line, access.stamp.complete, !access.is_scalar && FollowsCachedLine(address));
  }
  line.l2_fill = l2_fills_;
  return line.arrives;
}

[[gnu::always_inline]] inline Cycle Memory::CachedWrite(const Access& access, Line& line,
                                                        uint32_t address) {
  if (!InL2(line) || line.state != (kCached | kFresh | kDirty)) [[unlikely]] {
    return DirtyLine(access.thread, access.stamp.complete, line, address);
  }
  line.l2_fill = l2_fills_;
  return 0;
}

}  // namespace hexkiln::emulator
