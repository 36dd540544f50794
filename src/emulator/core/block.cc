#include "emulator/core/block.h"

#include <algorithm>

namespace hexkiln::emulator {
namespace {

// A turn can end only between blocks.
constexpr uint32_t kMaxBlockPackets = 32;

}  // namespace

CodeBlock::Link CodeBlock::LinkTo(CodeBlock& next) const {
  Link link{&next, next.address};
  for (const Delay& result : results) {
    const auto use = std::ranges::find(next.sources, result.number, &Delay::number);
    if (use != next.sources.end())
      link.stall_cycles = std::max(link.stall_cycles, result.cycles - use->cycles);
  }
  return link;
}

BlockBuilder::BlockBuilder(uint32_t address, const Timing& timing)
    : block_{address, address},
      longest_latency_(std::max({timing.core.alu_cycles, timing.core.multiply_cycles,
                                 timing.core.float_cycles, timing.core.load_cycles,
                                 timing.hvx.issue_cycles, timing.hvx.early_read_cycles})) {}

void BlockBuilder::Add(const DecodedPacket& packet) {
  if (packet.stands_alone && !empty()) {
    closed_ = true;
    return;
  }
  ++now_;
  for (const int source : packet.sources) now_ = std::max(now_, ready_[source]);
  for (const int source : packet.sources) {
    if (ready_[source] != 0) continue;
    ready_[source] = now_;
    if (now_ < longest_latency_) block_.sources.push_back({source, now_});
  }
  for (Step step : packet.steps) {
    step.pc = block_.next_address;
    if (step.is_timed) step.cycles = now_ - std::exchange(last_timed_, now_);
    block_.steps.push_back(step);
  }
  now_ += packet.stall_cycles;
  for (const auto [result, cycles] : packet.results) ready_[result] = now_ + cycles;

  if (packet.uses_hvx) {
    if (block_.hvx_packets++ == 0) block_.first_hvx_address = block_.next_address;
    last_hvx_ = now_;
  }
  block_.next_address += packet.bytes;
  block_.branch = packet.branch;
  block_.stands_alone = packet.stands_alone;
  closed_ = ++block_.packets == kMaxBlockPackets || packet.stands_alone || packet.branch ||
            packet.ends_loop;
}

CodeBlock BlockBuilder::Finish() && {
  block_.steps.push_back({[](Thread&, const Step&) {}});
  block_.last_cycles = now_ - last_timed_;
  block_.cycles_after_hvx = now_ - last_hvx_;
  for (int number = 0; number < kTimedRegisters; ++number) {
    if (ready_[number] > now_ + 1) block_.results.push_back({number, ready_[number] - now_});
  }
  return std::move(block_);
}

}  // namespace hexkiln::emulator
