// Runs packets from given states, on QEMU and on the emulator, with the same machine code.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "isa/packet.h"

namespace hexkiln::test {

inline constexpr uint32_t kVectorBytes = 128;
using VectorBytes = std::array<uint8_t, kVectorBytes>;

// Everything that a packet can see or change. The harness reads and writes it in this layout.
struct State {
  std::array<uint32_t, 32> r;
  std::array<uint32_t, 30> c;
  uint32_t entry;
  uint32_t exit;  // which way control left the packet
  std::array<uint8_t, 8 * kVectorBytes> memory;
  std::array<VectorBytes, 32> v;
  std::array<VectorBytes, 4> q;  // a byte for each bit
};

// Where the code of one packet is.
struct Site {
  uint32_t entry;
  uint32_t packet;
  std::array<uint32_t, 3> landings;  // for two branches or loops, and for falling through
};

class Bench {
 public:
  // Without HVX, a state is cut short, which makes a run much quicker.
  explicit Bench(bool with_hvx);

  uint32_t memory_address() const;
  uint32_t memory_bytes() const;
  uint32_t state_bytes() const;

  // Where AddPacket will put the next packet.
  Site NextSite() const;
  // `prologue` runs first, after the state is loaded.
  void AddPacket(const isa::Packet& packet, const std::vector<isa::Packet>& prologue);
  // A run of the packet that was added last.
  void AddState(State state);

  size_t runs() const { return packet_of_run_.size(); }

  // A report for each packet on which the two disagree.
  using Reports = std::map<size_t, std::string>;
  Reports Compare(const std::string& qemu) const;

 private:
  std::string Harness(size_t first_run) const;
  std::vector<uint32_t> Code(size_t first_run) const;
  // The states after each run. Where QEMU stops, reports that and goes on with the next packet.
  std::string RunOnQemu(const std::string& qemu, Reports& reports) const;
  std::string Describe(size_t run) const;
  State StateAt(const std::string& states, size_t run) const;

  bool with_hvx_;
  uint32_t work_;  // the address of the state being run
  std::vector<uint32_t> code_;
  std::string states_;
  std::vector<std::pair<isa::Packet, Site>> packets_;
  std::vector<size_t> packet_of_run_;
};

}  // namespace hexkiln::test
