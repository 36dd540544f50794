#include "isa/slots.h"

#include <bit>

namespace hexkiln::isa {
namespace {

constexpr uint8_t kSlot0 = 0b01;
constexpr uint8_t kSlot1 = 0b10;

// The sets of pipes that an instruction can make do with. Bits 0 and 1 are the multipliers, bit 2
// the shifter and bit 3 the permuter.
constexpr std::array<uint8_t, 4> PipeChoices(HvxPipes pipes) {
  switch (pipes) {
    case HvxPipes::kAny:
      return {0b0001, 0b0010, 0b0100, 0b1000};
    case HvxPipes::kAnyPair:
      return {0b0011, 0b1100};
    case HvxPipes::kMultiply:
      return {0b0001, 0b0010};
    case HvxPipes::kBothMultiplies:
      return {0b0011};
    case HvxPipes::kShift:
      return {0b0100};
    case HvxPipes::kPermute:
      return {0b1000};
    case HvxPipes::kShiftAndPermute:
      return {0b1100};
    case HvxPipes::kAll:
      return {0b1111};
    case HvxPipes::kNone:
      break;
  }
  return {};
}

using Infos = std::span<const OpInfo* const>;

bool HasPipes(Infos infos, uint8_t taken) {
  if (infos.empty()) return true;
  if (infos[0]->pipes == HvxPipes::kNone) return HasPipes(infos.subspan(1), taken);
  for (const uint8_t pipes : PipeChoices(infos[0]->pipes)) {
    if (pipes != 0 && (pipes & taken) == 0 && HasPipes(infos.subspan(1), taken | pipes))
      return true;
  }
  return false;
}

struct Census {
  uint32_t flags = 0;  // of any instruction
  int branches = 0;
  int stores = 0;
  int low_slot_only = 0;
  int vector_loads = 0;
  int temporaries = 0;
  int sub_instructions = 0;
  int neither_alu_nor_xtype = 0;

  explicit Census(Infos infos) {
    for (const OpInfo* info : infos) {
      flags |= info->flags;
      branches += info->Is(kBranch);
      stores += info->Is(kStore);
      low_slot_only += info->slots <= (kSlot0 | kSlot1);
      vector_loads += info->unit == Unit::kHvx && info->Is(kLoad);
      temporaries += info->Is(kTmp | kGather);
      sub_instructions += info->Is(kSubInstruction);
      neither_alu_nor_xtype += !info->Is(kAlu32 | kXtype) || info->Is(kFloat);
    }
  }

  bool Has(uint32_t any_of) const { return (flags & any_of) != 0; }
  bool LacksHmxPartner() const { return Has(kHmxActivation) != Has(kHmxWeight); }
};

std::string_view BrokenCompanyRule(Infos infos, const Census& census) {
  if (census.Has(kSolo) && infos.size() > 1)
    return "a solo instruction must be alone in its packet";
  if (census.Has(kOnlyWithAluOrXtype) && census.neither_alu_nor_xtype > 1) {
    return "a locked access, barrier or l2fetch may share a packet only with integer arithmetic";
  }
  if (census.vector_loads > 1) return "a packet may hold one vector load";
  if (census.temporaries > 1) return "a packet may hold one gather or .tmp destination";
  if (census.branches > 2) return "a packet may hold two branches";
  if (census.branches == 2) {
    if (census.Has(kOnlyBranch)) {
      return "a return, indirect branch or new-value jump must be the only branch in its packet";
    }
    for (const OpInfo* info : infos) {
      if (!info->Is(kBranch)) continue;
      if (info->Is(kLastBranch)) return "the first of two branches must be conditional";
      break;
    }
  }
  if (!HasPipes(infos, 0)) return "the instructions need more HVX pipes than there are";
  return {};
}

// The slots that the rest of the packet leaves to an instruction.
uint8_t UsableSlots(const OpInfo& info, const Census& census, Order order) {
  uint8_t slots = info.slots;
  const bool lone_store = census.stores == 1 && order == Order::kProgram;
  const bool lone_access = census.low_slot_only == 1 && !info.Is(kGather);
  if (census.Has(kBlocksSlot1) || (census.Has(kSlot1AluOnly) && !info.Is(kAlu32)) ||
      (info.Is(kStore) && (lone_store || census.Has(kNoSlot1Store))) ||
      (info.Is(kLoad | kStore) && lone_access)) {
    slots &= ~kSlot1;
  }
  const bool reserved = census.sub_instructions > 0 || census.Has(kHmxActivation | kHmxWeight);
  if (reserved && !info.Is(kSubInstruction | kHmxActivation | kHmxWeight)) {
    slots &= ~(kSlot0 | kSlot1);
  }
  return slots;
}

bool KeepTheirOrder(const OpInfo& a, const OpInfo& b, Order order) {
  const uint32_t accesses = order == Order::kNoshuf ? kLoad | kStore : kStore;
  return order == Order::kAddress || (a.flags & b.flags & (kBranch | kSubInstruction)) != 0 ||
         (a.Is(accesses) && b.Is(accesses));
}

struct Search {
  int count = 0;
  std::array<uint8_t, kSlotCount> slots{};
  std::array<uint8_t, kSlotCount> follows{};  // bit j: instruction j must take a higher slot
  std::array<uint8_t, kSlotCount> order{};

  // Fills `slot` and those below it. Tries the choosiest instruction first, as assemblers do.
  bool Place(int slot, uint8_t placed) {
    const int done = std::popcount(placed);
    if (done == count) return true;
    if (count - done > slot + 1) return false;
    for (int choices = 1; choices <= kSlotCount; ++choices) {
      for (int i = 0; i < count; ++i) {
        const bool ready = (placed >> i & 1) == 0 && (follows[i] & ~placed) == 0;
        if (!ready || (slots[i] >> slot & 1) == 0 || std::popcount(slots[i]) != choices) continue;
        order[done] = i;
        if (Place(slot - 1, placed | 1 << i)) return true;
      }
    }
    return Place(slot - 1, placed);
  }
};

}  // namespace

SlotAssignment AssignSlots(std::span<const Instruction> instructions, Order order) {
  if (instructions.size() > kSlotCount) return {"a packet may hold four instructions"};
  const std::span<const OpInfo> table = AllOps();
  Search search{.count = static_cast<int>(instructions.size())};
  std::array<const OpInfo*, kSlotCount> storage{};
  int words = 0;
  for (int i = 0; i < search.count; ++i) {
    storage[i] = &table[static_cast<int>(instructions[i].op)];
    words += instructions[i].extended ? 2 : 1;
  }
  const Infos infos(storage.data(), search.count);
  const Census census(infos);

  words += census.LacksHmxPartner() - census.sub_instructions / 2;
  if (words > kMaxPacketWords) return {"a packet may hold four words, extenders included"};
  if (const auto rule = BrokenCompanyRule(infos, census); !rule.empty()) return {rule};

  for (int i = 0; i < search.count; ++i) {
    search.slots[i] = UsableSlots(*infos[i], census, order);
    for (int j = 0; j < i; ++j)
      search.follows[i] |= KeepTheirOrder(*infos[j], *infos[i], order) << j;
  }
  if (search.Place(kSlotCount - 1, 0)) return {{}, search.order};
  if (order == Order::kAddress && AssignSlots(instructions, Order::kProgram).broken_rule.empty()) {
    return {"the words must be in order from the highest slot down"};
  }
  return {"the instructions need the same slots"};
}

}  // namespace hexkiln::isa
