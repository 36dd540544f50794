// What the emulator remembers about memory, to find hazards and to time accesses.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "emulator/core/clock.h"

namespace hexkiln::emulator {

inline constexpr uint32_t kPageBytes = 4096;
inline constexpr uint32_t kLineBytes = 128;

// One access to the bytes [first, last] of a line.
struct Stamp {
  Cycle complete = 0;
  // Bit fields, so that a stamp is put together in two registers.
  uint64_t pc : 32 = 0;
  uint64_t agent : 8 = 0;
  uint64_t first : 8 = 0;
  uint64_t last : 8 = 0;
  uint64_t may_signal : 8 = 0;  // a scalar access to DDR, which may be a flag's or a counter's
};

enum LineState : uint8_t {
  kCached = 1,  // the cache may hold it: the program has not invalidated it since it was used
  kDirty = 2,   // the cache may hold newer bytes than DDR does
  kFresh = 4,   // cached, and DDR has not changed behind the cache
  kStale = 8,   // cached, and a transfer has changed DDR behind the cache
};

struct Line {
  Stamp write;
  std::array<Stamp, 2> reads;  // the latest, and the latest by another agent
  Cycle arrives : 56 = 0;      // in L2
  Cycle state : 8 = 0;
  uint32_t l2_fill = 0;  // the cache's count of fills when it took this line
  uint32_t l1_fill = 0;
};

// The last scalar store to a word.
struct WordStore {
  Cycle cycle : 56 = 0;
  Cycle agent : 8 = 0;

  friend bool operator==(const WordStore&, const WordStore&) = default;
};

// Each part is made on first use.
struct PageShadow {
  template <class T, uint32_t kBytesEach>
  using Each = std::unique_ptr<std::array<T, kPageBytes / kBytesEach>>;

  Each<Line, kLineBytes> lines;
  Each<WordStore, 4> stores;
  Each<uint64_t, kLineBytes> checksums;  // of shared lines that stayed cached after a call
  Stamp whole_read;                      // stands for `lines` while only DMA has read the page
  bool has_cached_lines = false;

  Line& LineAt(uint32_t address) {
    if (!lines) [[unlikely]] {
      MakeLines();
    }
    return (*lines)[address % kPageBytes / kLineBytes];
  }
  WordStore& StoreAt(uint32_t address) {
    if (!stores) [[unlikely]] {
      stores = std::make_unique<decltype(stores)::element_type>();
    }
    return (*stores)[address % kPageBytes / 4];
  }
  void MakeLines();
};

}  // namespace hexkiln::emulator
