// User DMA descriptors, in the layouts that llama.cpp and htp-ops-lib use on phones.
#pragma once

#include <array>
#include <cstdint>

#include "base/result.h"
#include "target/soc.h"

namespace hexkiln::emulator::dma {

// The engine keeps its status in the low bits of the descriptor's address.
inline constexpr uint32_t kDescriptorAlignment = 16;

// A 1-D descriptor has only the first four.
using DescriptorWords = std::array<uint32_t, 8>;
inline constexpr int kNextWord = 0;
inline constexpr int kControlWord = 1;
inline constexpr uint32_t kDoneBit = 1u << 31;

uint32_t DescriptorBytes(uint32_t control);

// One end of a transfer.
struct Area {
  uint32_t address;
  uint32_t stride;
  bool bypass_cache;
};

struct Transfer {
  Area source;
  Area destination;
  uint32_t row_bytes;
  uint32_t rows;
  bool ordered;  // starts only when those before it are complete

  // From the first byte of an area to its last.
  uint64_t Extent(const Area& area) const { return uint64_t{rows - 1} * area.stride + row_bytes; }
};

Result<Transfer> DecodeDescriptor(const DescriptorWords& words, target::Arch arch);

}  // namespace hexkiln::emulator::dma
