// The data cache. It holds no data: memory always has the latest bytes, and each line's state says
// what a chip's cache might hold instead. For timing, a line stays until as many others have been
// filled as the cache has room for. For hazards, it stays until the program invalidates it.
#include <cstring>

#include "emulator/core/access.h"
#include "emulator/core/machine.h"

namespace hexkiln::emulator {
namespace {

uint64_t Checksum(const uint8_t* line) {
  uint64_t sum = 0;
  for (uint32_t i = 0; i < kLineBytes; i += 8) {
    uint64_t word = 0;
    std::memcpy(&word, line + i, 8);
    sum = std::rotl((sum ^ word) * 0x9e37'79b9'7f4a'7c15, 29);
  }
  return sum;
}

bool Includes(Maintenance what, Maintenance part) {
  return (static_cast<int>(what) & static_cast<int>(part)) != 0;
}

}  // namespace

bool Memory::FollowsCachedLine(uint32_t address) const {
  PageShadow& shadow = PageAt(address - kLineBytes).shadow;
  return shadow.lines && InL2(shadow.LineAt(address - kLineBytes));
}

void Memory::FillL2(Line& line, Cycle start, bool in_stream) {
  const double latency_ns = timing_.ddr_latency_ns / (in_stream ? timing_.misses_in_flight : 1);
  line.l2_fill = ++l2_fills_;
  const Clock& clock = machine_.clock();
  const Cycle filled =
      l2_port_.Book(start, kLineBytes * clock.CyclesPerByte(timing_.l2_fill_gb_per_s));
  line.arrives = std::max(filled, BookDdr(start, kLineBytes)) + clock.CyclesIn(latency_ns);
}

// The line will have to be written back, and that is booked now.
Cycle Memory::DirtyLine(Thread& thread, Cycle now, Line& line, uint32_t address) {
  const bool hit = InL2(line);
  line.l2_fill = hit ? l2_fills_ : ++l2_fills_;
  MarkCached(line, address, kFresh | kDirty);
  const Cycle written = BookDdr(now, kLineBytes);
  if (hit) return written;
  // One miss drains while the thread goes on, and the next waits for it.
  double& drained = thread.store_drained_;
  const double start = std::max(drained, static_cast<double>(now));
  drained = start + kLineBytes * machine_.clock().CyclesPerByte(timing_.store_miss_gb_per_s);
  return std::max(written, static_cast<Cycle>(start));
}

void Memory::MarkCached(Line& line, uint32_t address, uint8_t state) {
  line.state = kCached | (line.state & kDirty) | state;
  if (!std::exchange(PageAt(address).shadow.has_cached_lines, true)) {
    cached_pages_.push_back(address - address % kPageBytes);
  }
}

void Memory::CheckNotStale(Access access, const Line& line, uint32_t address) const {
  if ((line.state & (kCached | kFresh)) != kCached) return;
  const Page& page = PageAt(address);
  const uint32_t index = address % kPageBytes / kLineBytes;
  const bool by_dma = (line.state & kStale) != 0;
  if (by_dma || (*page.shadow.checksums)[index] != Checksum(page.host + index * kLineBytes)) {
    Hazard(access, "cache-not-invalidated",
           fmt::format("reading {}, which {} has changed since the cache took it",
                       Describe(address), by_dma ? "DMA past the cache" : "the host"));
  }
}

void Memory::MaintainLine(Thread& thread, Maintenance what, Line& line, uint32_t address) const {
  if (what == Maintenance::kInvalidate && (line.state & kDirty) != 0 &&
      PageAt(address).kind == MemoryKind::kSharedDdr) {
    thread.Hazard(
        "cache-not-cleaned",
        fmt::format("invalidating {} discards what was written there", Describe(address)));
  }
  line.state &= ~kDirty;
  if (Includes(what, Maintenance::kInvalidate)) {
    line.state = 0;
    line.l1_fill = line.l2_fill = 0;
  }
}

void Memory::Maintain(Thread& thread, Maintenance what, uint32_t address, uint32_t bytes) {
  if (bytes == 0) return;
  const uint64_t begin = address - address % kLineBytes;
  const uint64_t end = std::min(uint64_t{address} + bytes, uint64_t{1} << 32);
  for (uint64_t at = begin; at < end; at += kLineBytes) {
    PageShadow& shadow = PageAt(at).shadow;
    if (shadow.lines) {
      MaintainLine(thread, what, shadow.LineAt(at), at);
    } else {
      at |= kPageBytes - kLineBytes;
    }
  }
  thread.now += (end - begin + kLineBytes - 1) / kLineBytes * timing_.maintenance_line_cycles;
}

void Memory::MaintainAll(Thread& thread, Maintenance what) {
  const bool invalidates = Includes(what, Maintenance::kInvalidate);
  for (const uint32_t page : cached_pages_) {
    PageShadow& shadow = PageAt(page).shadow;
    if (!shadow.has_cached_lines) continue;
    for (uint32_t offset = 0; offset < kPageBytes; offset += kLineBytes) {
      MaintainLine(thread, what, shadow.LineAt(offset), page + offset);
    }
    shadow.has_cached_lines = !invalidates;
  }
  if (invalidates) cached_pages_.clear();
  thread.now += Cycle{l2_lines_} * timing_.maintenance_line_cycles;
}

void Memory::HandToHost() {
  std::erase_if(cached_pages_,
                [&](uint32_t page) { return !PageAt(page).shadow.has_cached_lines; });
  for (const uint32_t address : cached_pages_) {
    Page& page = PageAt(address);
    if (page.kind != MemoryKind::kSharedDdr) continue;
    auto& checksums = page.shadow.checksums;
    for (uint32_t offset = 0; offset < kPageBytes; offset += kLineBytes) {
      Line& line = page.shadow.LineAt(offset);
      if ((line.state & kFresh) == 0) continue;
      if (!checksums) checksums = std::make_unique<decltype(PageShadow::checksums)::element_type>();
      (*checksums)[offset / kLineBytes] = Checksum(page.host + offset);
      line.state &= ~kFresh;
    }
  }
}

void Memory::CheckCleaned(Thread& thread, uint32_t address, uint32_t bytes) {
  for (const uint32_t page : cached_pages_) {
    PageShadow& shadow = PageAt(page).shadow;
    if (!shadow.has_cached_lines) continue;
    for (uint32_t at = page; at - page < kPageBytes; at += kLineBytes) {
      const Line& line = shadow.LineAt(at);
      if ((line.state & kDirty) == 0 || at + kLineBytes <= address ||
          at >= uint64_t{address} + bytes)
        continue;
      Hazard({thread, thread.view_, line.write}, "cache-not-cleaned",
             fmt::format("the host reads {}, but this write to it is still in the DSP's cache",
                         Describe(at)));
    }
  }
}

}  // namespace hexkiln::emulator
