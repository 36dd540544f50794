// The DSP's heap. Every block is a mapping of its own that ends at an unmapped page, so running off
// its end or using it once it is free stops at the packet that did it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/result.h"

namespace hexkiln::emulator {

class Machine;

class Heap {
 public:
  static constexpr uint32_t kMallocAlignment = 8;

  explicit Heap(Machine& machine) : machine_(machine) {}

  // Poisoned memory. Below a page, it has that alignment and never more, so that nothing works by
  // luck. `name` is for reports.
  Result<uint32_t> Allocate(std::string name, uint32_t bytes,
                            uint32_t alignment = kMallocAlignment);

  // False if no block starts there.
  bool Free(uint32_t address);

 private:
  struct Block {
    uint32_t mapping;
    uint32_t mapped_bytes;
  };

  Machine& machine_;
  std::map<uint32_t, Block> blocks_;
  uint64_t mapped_bytes_ = 0;
};

}  // namespace hexkiln::emulator
