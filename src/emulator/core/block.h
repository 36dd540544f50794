// Packets that run one after another, as the run loop wants them. Their stalls on each other are
// worked out once, and so are those on the block before. Older results count as ready.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "emulator/core/decoded_packet.h"
#include "emulator/core/registers.h"

namespace hexkiln::emulator {

struct CodeBlock {
  struct Delay {
    int32_t number;  // of a register, as in registers.h
    int32_t cycles;
  };

  struct Link {
    CodeBlock* block = nullptr;
    uint64_t address = ~uint64_t{0};  // no thread can jump there
    int stall_cycles = 0;             // for which it waits for this block's results
  };

  Link LinkTo(CodeBlock& next) const;

  uint32_t address = 0;
  uint32_t next_address = 0;
  std::array<Link, 2> links;  // the first block to run after it, and the latest other

  std::vector<Step> steps;
  std::vector<Delay> sources;  // first used so long after the block's start
  std::vector<Delay> results;  // ready so long after its end
  uint32_t last_cycles = 0;    // from the last timed step to the end

  uint32_t packets = 0;
  uint32_t hvx_packets = 0;
  uint32_t first_hvx_address = 0;
  uint32_t cycles_after_hvx = 0;
  std::optional<Branch> branch;
  bool stands_alone = false;
};

class BlockBuilder {
 public:
  BlockBuilder(uint32_t address, const Timing& timing);

  uint32_t next_address() const { return block_.next_address; }
  bool empty() const { return block_.packets == 0; }
  bool closed() const { return closed_; }

  // Adds the packet at next_address(), or closes the block if that must begin another.
  void Add(const DecodedPacket& packet);
  CodeBlock Finish() &&;

 private:
  CodeBlock block_;
  int longest_latency_;
  bool closed_ = false;
  int now_ = 0;  // cycles, from the block's start
  int last_timed_ = 0;
  int last_hvx_ = 0;
  std::array<int, kTimedRegisters> ready_{};  // 0 until the block uses or writes the register
};

}  // namespace hexkiln::emulator
