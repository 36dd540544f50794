// A thread's own loads and stores.
#include <cstring>

#include "emulator/core/access.h"
#include "emulator/core/machine.h"

namespace hexkiln::emulator {
namespace {

template <class T>
T ReadAs(const uint8_t* host) {
  T value;
  std::memcpy(&value, host, sizeof value);
  return value;
}

uint64_t ReadScalar(const uint8_t* host, uint32_t bytes) {
  return bytes == 4   ? ReadAs<uint32_t>(host)
         : bytes == 8 ? ReadAs<uint64_t>(host)
         : bytes == 2 ? ReadAs<uint16_t>(host)
                      : *host;
}

// Whether that changed the bytes.
template <class T>
bool Replace(uint8_t* host, T value) {
  const bool changes = ReadAs<T>(host) != value;
  std::memcpy(host, &value, sizeof value);
  return changes;
}

[[noreturn]] void Misaligned(const Thread& thread, uint32_t address, uint32_t bytes) {
  thread.Fault("misaligned",
               fmt::format("an access of {} bytes at 0x{:08x}, which is no multiple of {}", bytes,
                           address, bytes));
}

}  // namespace

inline Access Thread::AccessOf(Port port, uint32_t address, uint32_t bytes, bool is_scalar) {
  const uint8_t first = address % kLineBytes;
  const uint8_t last = first + bytes - 1;
  return {*this, view_, {now, pc, AgentOf(index_, port), first, last}, is_scalar};
}

// Seeing a store puts this thread after it, in order and in time.
inline void Thread::Observe(WordStore store) {
  if (store.agent != AgentOf(index_, Port::kScalar) && store.cycle > view_.complete[store.agent])
      [[unlikely]] {
    Follow(store);
  }
}

[[gnu::noinline]] void Thread::Follow(WordStore store) {
  const Thread& source = *machine_.slots_[ThreadOf(store.agent)];
  const bool by_thread = PortOf(store.agent) == Port::kScalar;
  Learn(by_thread ? source.history_.At(store.cycle) : source.dma.view, store.agent, store.cycle);
  StallUntil(store.cycle + memory_.timing_.l2_cycles);
}

uint64_t Thread::Load(uint32_t address, uint32_t bytes) {
  if ((address & (bytes - 1)) != 0) Misaligned(*this, address, bytes);
  Page& page = memory_.PageAt(address);
  if (const auto& stores = page.shadow.stores) {
    Observe((*stores)[address % kPageBytes / 4]);
    if (bytes == 8) Observe((*stores)[address % kPageBytes / 4 + 1]);
  }
  Access access = AccessOf(Port::kScalar, address, bytes, true);
  if ((page.permissions & kRead) == 0) memory_.Refuse(access, address, bytes, kRead);
  access.stamp.may_signal = page.kind != MemoryKind::kVtcm;
  Line& line = page.shadow.LineAt(address);
  memory_.NoteRead(access, line, address);

  if (page.kind == MemoryKind::kVtcm) {
    now += memory_.timing_.scalar_vtcm_load_cycles;
  } else {
    StallUntil(memory_.CachedRead(access, line, address));
    if (line.l1_fill == 0 || memory_.l1_fills_ - line.l1_fill >= memory_.l1_lines_) {
      now += memory_.timing_.l2_cycles;
      ++memory_.l1_fills_;
    }
    line.l1_fill = memory_.l1_fills_;
  }
  const uint64_t value = ReadScalar(page.host + address % kPageBytes, bytes);
  spin_.NoteLoad({address, bytes, value});
  return value;
}

void Thread::Store(uint32_t address, uint32_t bytes, uint64_t value) {
  if ((address & (bytes - 1)) != 0) Misaligned(*this, address, bytes);
  Page& page = memory_.PageAt(address);
  Access access = AccessOf(Port::kScalar, address, bytes, true);
  if ((page.permissions & kWrite) == 0) memory_.Refuse(access, address, bytes, kWrite);
  access.stamp.may_signal = page.kind != MemoryKind::kVtcm;
  Line& line = page.shadow.LineAt(address);
  memory_.NoteWrite(access, line, address);

  if (page.kind == MemoryKind::kVtcm) {
    now += memory_.timing_.scalar_vtcm_store_cycles;
  } else {
    StallUntil(memory_.CachedWrite(access, line, address));
    if (std::exchange(view_changed_, false)) history_.Add(now, view_);
    WordStore* stores = &page.shadow.StoreAt(address);
    stores[0] = stores[bytes / 8] = {now, access.stamp.agent};
  }
  uint8_t* host = page.host + address % kPageBytes;
  effects_ += bytes == 4   ? Replace<uint32_t>(host, value)
              : bytes == 8 ? Replace<uint64_t>(host, value)
              : bytes == 2 ? Replace<uint16_t>(host, value)
                           : Replace<uint8_t>(host, value);
}

uint64_t Thread::LoadLocked(uint32_t address, uint32_t bytes) {
  const uint64_t value = Load(address, bytes);
  reservation_ = {address, memory_.LastStore(address)};
  return value;
}

bool Thread::StoreConditional(uint32_t address, uint32_t bytes, uint64_t value) {
  if (std::exchange(reservation_, {}) != std::pair(address, memory_.LastStore(address)))
    return false;
  Fence();
  Store(address, bytes, value);
  return true;
}

const uint8_t* Thread::LoadLanes(uint32_t address, uint32_t bytes) {
  Page& page = memory_.PageAt(address);
  const Access access = AccessOf(Port::kScalar, address, bytes, false);
  if ((page.permissions & kRead) == 0) memory_.Refuse(access, address, bytes, kRead);
  Line& line = page.shadow.LineAt(address);
  memory_.NoteRead(access, line, address);
  if (page.kind != MemoryKind::kVtcm) {
    StallUntil(memory_.CachedRead(access, line, address));
    now += memory_.timing_.vector_l2_cycles;
  }
  return page.host + address % kPageBytes;
}

const Vector& Thread::LoadVector(uint32_t address) {
  return *reinterpret_cast<const Vector*>(LoadLanes(address, kVectorBytes));
}

Vector& Thread::StoreVector(uint32_t address, uint32_t first, uint32_t last) {
  Page& page = memory_.PageAt(address);
  const Access access = AccessOf(Port::kVectorStore, first, last - first + 1, false);
  if ((page.permissions & kWrite) == 0) memory_.Refuse(access, address, kVectorBytes, kWrite);
  Line& line = page.shadow.LineAt(address);
  memory_.NoteWrite(access, line, address);
  if (page.kind != MemoryKind::kVtcm) {
    StallUntil(memory_.CachedWrite(access, line, address));
    line.l1_fill = 0;
  }
  return *reinterpret_cast<Vector*>(page.host + address % kPageBytes);
}

void Thread::Prefetch(uint32_t address, uint32_t bytes) {
  const double cycles_per_line =
      kLineBytes * machine_.clock().CyclesPerByte(memory_.timing_.l2fetch_gb_per_s);
  prefetch_done_ = std::max(prefetch_done_, static_cast<double>(now));
  Access access = AccessOf(Port::kScalar, address, 1, false);
  ForEachLine(access, address, bytes, [&](uint32_t at) {
    Page& page = memory_.PageAt(at);
    if ((page.permissions & kRead) == 0 || page.kind == MemoryKind::kVtcm) return;
    Line& line = page.shadow.LineAt(at);
    if (memory_.InL2(line)) return;
    prefetch_done_ += cycles_per_line;
    memory_.FillL2(line, static_cast<Cycle>(prefetch_done_), false);
  });
}

std::span<const uint8_t> Thread::Read(uint32_t address, uint32_t bytes) {
  if (bytes == 0) return {};
  Access access = AccessOf(Port::kScalar, address, 1, false);
  const uint8_t* host = memory_.Check(access, address, bytes, kRead);
  constexpr uint32_t kAheadBytes = 32 << 10;
  uint32_t fetched = 0;
  ForEachLine(access, address, bytes, [&](uint32_t at) {
    if (fetched < bytes && fetched <= at - address + kAheadBytes / 2) {
      const uint32_t part = std::min(bytes - fetched, kAheadBytes);
      Prefetch(address + fetched, part);
      fetched += part;
    }
    LoadLanes(at, access.stamp.last - access.stamp.first + 1);
  });
  return {host, bytes};
}

std::span<uint8_t> Thread::Write(uint32_t address, uint32_t bytes) {
  if (bytes == 0) return {};
  Access access = AccessOf(Port::kScalar, address, 1, false);
  uint8_t* host = memory_.Check(access, address, bytes, kWrite);
  ForEachLine(access, address, bytes, [&](uint32_t at) {
    StoreVector(at - at % kLineBytes, access.stamp.first, access.stamp.last);
    now += machine_.timing().hvx.issue_cycles;
  });
  Fence();
  return {host, bytes};
}

}  // namespace hexkiln::emulator
