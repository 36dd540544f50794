#include "emulator/oracle/aim.h"

#include <cstring>
#include <numeric>

namespace hexkiln::test {
namespace {

using namespace isa;

// Scalar accesses share the first bytes of memory, so that they often overlap. The order of a
// scalar and a vector access to one address in one packet is not defined, so vectors come after.
constexpr uint32_t kScalarStart = 64;
constexpr uint32_t kScalarSpan = 32;
constexpr uint32_t kRegionStart = kVectorBytes;  // of gathers and scatters
constexpr uint32_t kRegionBytes = 2 * kVectorBytes;
constexpr uint32_t kVectorStart = 3 * kVectorBytes;
constexpr uint32_t kVectorSpan = 3 * kVectorBytes;

bool Mentions(const OpInfo& info, std::string_view word) {
  return info.syntax.find(word) != std::string_view::npos;
}

bool IsLockedStore(const OpInfo& info) { return info.Is(kStore) && Mentions(info, "_locked"); }

uint32_t RandomAddress(const OpInfo& info, const Bench& bench, Random& random) {
  if (info.unit == Unit::kHvx)
    return bench.memory_address() + kVectorStart + random() % kVectorSpan;
  const uint32_t alignment = info.memory.bytes != 0 ? info.memory.bytes : 8;
  const uint32_t offset = IsLockedStore(info) ? 0 : random() % kScalarSpan & -alignment;
  return bench.memory_address() + kScalarStart + offset;
}

uint32_t ReverseLowHalf(uint32_t address) {
  return (address & 0xFFFF0000) | __builtin_bitreverse16(address);
}

class Aimer {
 public:
  Aimer(const Bench& bench, Random& random, State& state)
      : bench_(bench), random_(random), state_(state) {}

  void Aim(const Instruction& instruction, uint32_t landing) {
    const OpInfo& info = Info(instruction.op);
    if (info.memory.addressing != Addressing::kNone) {
      AimAccess(instruction);
    } else if (info.unit == Unit::kHvx && info.Is(kLoad | kStore)) {
      AimRegion(instruction);
    } else if (info.Is(kLoad | kStore)) {
      AimFrame(instruction, landing);
    } else if (Mentions(info, "jumpr") || Mentions(info, "callr")) {
      Set(state_.r[OperandOr(instruction, 's', kLr)], landing);
    } else if (info.name.starts_with("Y") && info.operand_count > 0) {
      Set(state_.r[instruction.operands[0]], RandomAddress(info, bench_, random_));
    } else if (info.op == Op::A2_tfrrcr || info.op == Op::A4_tfrpcp) {
      // QEMU stores the reserved bits of USR, and a trap enabled there would go off.
      if (instruction.operands[0] == control::kUsr) {
        Set(state_.r[instruction.operands[1]], random_() & 0x00C0033F);
      }
    }
  }

  void AimLoop(int start_register, uint32_t landing) {
    Set(state_.c[start_register], landing);
    Set(state_.c[start_register + 1], random_() % 4);
  }

  bool clashed() const { return clashed_; }

 private:
  static int OperandOr(const Instruction& instruction, char letter, int otherwise) {
    const int index = Info(instruction.op).Find(letter);
    return index == kNoOperand ? otherwise : instruction.operands[index];
  }

  void Set(uint32_t& place, uint32_t value) {
    const bool taken = std::ranges::find(pinned_, &place) != pinned_.end();
    clashed_ |= taken && place != value;
    place = value;
    pinned_.push_back(&place);
  }

  void AimAccess(const Instruction& instruction) {
    const OpInfo& info = Info(instruction.op);
    const MemoryInfo& memory = info.memory;
    const auto operand = [&](int8_t index, int otherwise = 0) -> uint32_t {
      return index == kNoOperand ? otherwise : instruction.operands[index];
    };
    uint32_t address = RandomAddress(info, bench_, random_);
    // QEMU forgets to drop the low bits when it stores what was gathered.
    if (info.Is(kNewValue) && operand(memory.data) == kVtmp) address &= -kVectorBytes;
    const uint32_t offset = operand(memory.offset) * (info.unit == Unit::kHvx ? kVectorBytes : 1);
    uint32_t& base = state_.r[operand(memory.base, kSp)];
    uint32_t& index = state_.r[operand(memory.index)];
    switch (memory.addressing) {
      case Addressing::kBaseOffset:
        return Set(base, address - offset);
      case Addressing::kGpRelative:  // the low six bits of GP do not count
        if (!instruction.extended) Set(state_.c[control::kGp], (address + 64 - offset) & ~63U);
        return;
      case Addressing::kIndexed:
        Set(index, index);
        return Set(base, address - (index << operand(memory.scale)));
      case Addressing::kScaledAbsolute:
        return Set(index, (random_() % 3 - 1) * memory.bytes);
      case Addressing::kCircular:
      case Addressing::kCircularModifier:
        AimCircle(operand(memory.modifier), address, memory.bytes);
        return Set(base, address);
      case Addressing::kPostIncrement:
      case Addressing::kPostModifier:
        return Set(base, address);
      case Addressing::kBitReversed:
        return Set(base, ReverseLowHalf(address));
      default:
        return;
    }
  }

  // M holds the buffer's length in bits 16:0 and a signed increment in bits 31:28 and 23:17.
  void AimCircle(int modifier, uint32_t address, uint32_t element_bytes) {
    const uint32_t elements = 9 + random_() % 8;  // more than any increment
    const uint32_t increment = random_() % 17 - 8;
    Set(state_.c[control::kM0 + modifier],
        (increment >> 7) << 28 | (increment & 0x7F) << 17 | elements * element_bytes);
    Set(state_.c[control::kCs0 + modifier], address - random_() % elements * element_bytes);
  }

  void AimFrame(const Instruction& instruction, uint32_t landing) {
    const OpInfo& info = Info(instruction.op);
    // Apart from the other accesses, so that none overwrites the return address.
    const uint32_t frame = kScalarStart - 16;
    // QEMU 11.1 scrambles the frame pointer too; the manual and its own macros, only the address.
    Set(state_.c[control::kFrameKey], 0);
    if (info.Is(kStore)) {
      return Set(state_.r[OperandOr(instruction, 'x', kSp)], bench_.memory_address() + frame + 8);
    }
    Set(state_.r[OperandOr(instruction, 's', kFp)], bench_.memory_address() + frame);
    std::memcpy(&state_.memory[frame + 4], &landing, sizeof landing);
  }

  // A gather or scatter. Lanes get distinct offsets, all in the region: QEMU has no bound.
  void AimRegion(const Instruction& instruction) {
    const OpInfo& info = Info(instruction.op);
    const uint32_t element_bytes = Mentions(info, ").w") ? 4 : 2;
    const uint32_t offset_bytes = Mentions(info, "v.w") ? 4 : 2;
    const uint32_t lanes = kVectorBytes / element_bytes;
    Set(state_.r[OperandOr(instruction, 't', 0)], bench_.memory_address() + kRegionStart);
    Set(state_.c[control::kM0 + OperandOr(instruction, 'u', 0)], kRegionBytes - 1);
    std::vector<uint32_t> places(kRegionBytes / element_bytes);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::shuffle(places, random_);
    const int first = OperandOr(instruction, 'v', 0);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      const uint32_t offset = places[lane] * element_bytes;
      const uint32_t at = lane * offset_bytes;
      std::memcpy(&state_.v[first ^ at / kVectorBytes][at % kVectorBytes], &offset, offset_bytes);
    }
  }

  const Bench& bench_;
  Random& random_;
  State& state_;
  std::vector<const uint32_t*> pinned_;
  bool clashed_ = false;
};

}  // namespace

std::vector<Packet> AimPacket(Packet& packet, const Bench& bench, Random& random) {
  const Site site = bench.NextSite();
  std::vector<Packet> prologue;
  int branches = 0;
  for (Instruction& instruction : std::span(packet.instruction).first(packet.count)) {
    const OpInfo& info = Info(instruction.op);
    const Addressing addressing = info.memory.addressing;
    if (instruction.extended && addressing != Addressing::kNone &&
        addressing != Addressing::kBaseOffset) {
      instruction.operands[info.memory.offset] = RandomAddress(info, bench, random);
    }
    if (info.Is(kBranch) && info.Find('i') != kNoOperand) {
      instruction.operands[info.Find('i')] = site.landings[branches % 2] - site.packet;
    }
    branches += info.Is(kBranch);
    if (IsLockedStore(info)) {
      const Op load = info.memory.bytes == 4 ? Op::L2_loadw_locked : Op::L4_loadd_locked;
      // Half the time the reservation is for another address, and the store must fail.
      const int32_t address = RandomAddress(info, bench, random) + random() % 2 * 128;
      prologue.push_back({{{{Op::A2_tfrsi, {kLr, address}, true}}}, 1});
      prologue.push_back({{{{load, {info.memory.bytes == 4 ? kLr : kFp, kLr}}}}, 1});
    }
  }
  return prologue;
}

bool AimState(const Packet& packet, const Site& site, const Bench& bench, Random& random,
              State& state) {
  Aimer aimer(bench, random, state);
  for (const Instruction& instruction : packet.instructions()) {
    aimer.Aim(instruction, site.landings[1]);
  }
  if (packet.end_loop0) aimer.AimLoop(control::kSa0, site.landings[0]);
  if (packet.end_loop1) aimer.AimLoop(control::kSa1, site.landings[1]);
  return !aimer.clashed();
}

}  // namespace hexkiln::test
