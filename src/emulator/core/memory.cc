// Permissions and races, and the accesses of HMX and DMA.
#include "emulator/core/memory.h"

#include <cstring>

#include "emulator/core/access.h"
#include "emulator/core/code_cache.h"
#include "emulator/core/machine.h"

namespace hexkiln::emulator {
namespace {

Access AccessBy(Engine& engine) {
  return {*engine.thread, engine.view, {engine.now, engine.pc, engine.agent, 0, kLineBytes - 1}};
}

std::string_view PortName(int agent) {
  constexpr std::array<std::string_view, kPorts> kNames = {"", "HVX on ", "HMX on ", "DMA on "};
  return kNames[static_cast<int>(PortOf(agent))];
}

}  // namespace

Memory::Memory(Machine& machine, const MemoryTiming& timing)
    : machine_(machine),
      timing_(timing),
      l1_lines_(timing.l1_bytes / kLineBytes),
      l2_lines_(timing.l2_bytes / kLineBytes) {}

std::string Memory::Describe(uint32_t address) const {
  const Mapping* mapping = Find(address);
  if (mapping == nullptr) return fmt::format("0x{:08x}", address);
  return fmt::format("0x{:08x} ({} + 0x{:x})", address, mapping->name, address - mapping->address);
}

uint8_t* Memory::Check(const Access& access, uint32_t address, uint64_t bytes,
                       Permission needed) const {
  uint8_t* host = Peek(address, bytes);
  if (host == nullptr) Refuse(access, address, bytes, needed);
  for (uint64_t at = address - address % kPageBytes; at < address + bytes; at += kPageBytes) {
    if ((PageAt(at).permissions & needed) == 0) Refuse(access, address, bytes, needed);
  }
  return host;
}

void Memory::Refuse(Access access, uint32_t address, uint64_t bytes, Permission needed) const {
  const auto stop = [&](std::string_view rule, std::string_view why) {
    return machine_.Describe(
        access.thread, access.stamp.pc, rule,
        fmt::format("{} {} bytes at {}, {}", needed == kRead ? "reading" : "writing", bytes,
                    Describe(address), why));
  };
  if (Peek(address, bytes) != nullptr) throw stop("permission", "which its mapping does not allow");
  if (Find(address) != nullptr) throw stop("unmapped", "past the end of the mapping");
  const Stack& stack = access.thread.stack();
  if (address < stack.base && stack.base - address <= stack.bytes &&
      access.thread.registers.r[isa::kSp] < stack.base + kPageBytes) {
    throw stop("stack-overflow", fmt::format("below the stack of {} bytes", stack.bytes));
  }
  throw stop("unmapped", "where nothing is mapped");
}

void Memory::Hazard(const Access& access, std::string_view rule, std::string details) const {
  machine_.Hazard(access.thread, access.stamp.pc, rule, std::move(details));
}

void Memory::Conflict(Access access, const Stamp& earlier, uint32_t address, bool reading,
                      bool earlier_reading) const {
  Thread& thread = access.thread;
  const Port port = PortOf(access.stamp.agent);
  if (earlier.agent == thread.hmx.agent && port <= Port::kVectorStore && !access.is_scalar) {
    // HVX is interlocked with its own thread's HMX queue.
    thread.Await(thread.hmx, earlier.complete);
    return;
  }
  if (!machine_.options().stop_on_hazard) return;

  // A transfer may get to its bytes after the access that should have waited for it.
  const Port other = port == Port::kDma && &thread == &*machine_.slots_[ThreadOf(earlier.agent)] &&
                             earlier.agent != thread.hmx.agent
                         ? port
                         : PortOf(earlier.agent);
  const std::string_view rule = other == Port::kDma   ? "unfinished-dma"
                                : other == Port::kHmx ? "unfinished-hmx"
                                                      : "race";
  const std::string_view remedy = other == Port::kDma ? "the done bit, dmpoll or dmwait"
                                  : other == Port::kScalar
                                      ? "a flag, a lock or a barrier"
                                      : "syncht on that thread, then a flag if this is another";
  const uint32_t first =
      address - address % kLineBytes + std::max<uint32_t>(earlier.first, access.stamp.first);
  Hazard(access, rule,
         fmt::format(
             "{}this thread {} {} at cycle {}, but nothing orders that after the {} by {}'{}' "
             "at 0x{:08x} <{}>, complete at cycle {}: wait for {}",
             PortName(access.stamp.agent), reading ? "reads" : "writes", Describe(first),
             access.stamp.complete, earlier_reading ? "read" : "write", PortName(earlier.agent),
             machine_.slots_[ThreadOf(earlier.agent)]->name(), static_cast<uint32_t>(earlier.pc),
             machine_.code_->SymbolAt(earlier.pc), earlier.complete, remedy));
}

WordStore Memory::LastStore(uint32_t address) const {
  const auto& stores = PageAt(address).shadow.stores;
  return stores ? (*stores)[address % kPageBytes / 4] : WordStore{};
}

const uint8_t* Memory::Read(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache) {
  Access access = AccessBy(engine);
  const uint8_t* host = Check(access, address, bytes, kRead);
  while (bytes > 0) {
    const uint32_t part = std::min(bytes, kPageBytes - address % kPageBytes);
    PageShadow& shadow = PageAt(address).shadow;
    if (!shadow.lines && part == kPageBytes) {
      shadow.whole_read = AccessBy(engine).stamp;  // weights stream by, and cost no shadow
    } else {
      ForEachLine(access, address, part, [&](uint32_t at) {
        Line& line = shadow.LineAt(at);
        NoteRead(access, line, at);
        if (line.state == 0) return;
        if (!bypass_cache) {
          CheckNotStale(access, line, at);
        } else if ((line.state & kDirty) != 0) {
          Hazard(access, "cache-not-cleaned",
                 fmt::format("DMA reads {} past the cache, which holds newer bytes", Describe(at)));
        }
      });
    }
    address += part;
    bytes -= part;
  }
  return host;
}

uint8_t* Memory::Write(Engine& engine, uint32_t address, uint32_t bytes, bool bypass_cache) {
  Access access = AccessBy(engine);
  uint8_t* host = Check(access, address, bytes, kWrite);
  const bool is_vtcm = IsVtcm(address);
  ForEachLine(access, address, bytes, [&](uint32_t at) {
    Line& line = PageAt(at).shadow.LineAt(at);
    NoteWrite(access, line, at);
    if (is_vtcm) return;
    if (!bypass_cache) {
      MarkCached(line, at, kFresh | kDirty);
    } else if ((line.state & kDirty) != 0) {
      Hazard(access, "cache-not-cleaned",
             fmt::format("DMA writes {} past the cache, whose dirty line will overwrite it",
                         Describe(at)));
    } else if ((line.state & kCached) != 0) {
      line.state = kCached | kStale;
    }
  });
  return host;
}

void Memory::Publish(Engine& engine, Cycle at, uint32_t address, uint32_t value) {
  address &= ~3u;
  std::memcpy(Check(AccessBy(engine), address, sizeof value, kWrite), &value, sizeof value);
  PageAt(address).shadow.StoreAt(address) = {at, engine.agent};
}

Cycle Memory::BookDdr(Cycle start, uint64_t bytes) {
  ddr_bytes_ += bytes;
  return ddr_.Book(
      start, static_cast<double>(bytes) * machine_.clock().CyclesPerByte(timing_.ddr_gb_per_s));
}

}  // namespace hexkiln::emulator
