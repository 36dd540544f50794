// Expands the rows of the table into OpInfo, once, on first use.
#include "isa/info.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <string>

#include "isa/syntax.h"

namespace hexkiln::isa {
namespace {

struct Class {
  uint8_t slots;
  uint32_t flags = 0;
  Unit unit = Unit::kScalar;
  HvxPipes pipes = HvxPipes::kNone;
  SubGroup group = {};
};

constexpr Class Hvx(uint8_t slots, HvxPipes pipes, uint32_t flags = 0) {
  return {slots, flags, Unit::kHvx, pipes};
}

constexpr Class Sub(SubGroup group, uint32_t flags) {
  return {.slots = 0b0011, .flags = flags | kSubInstruction, .group = group};
}

// Slots and pipes are those of the v73 Programmer's Reference Manuals, as LLVM has them.
constexpr Class kAlu{0b1111, kAlu32};
constexpr Class kX{0b1100, kXtype};
constexpr Class kLogic{0b1100};
constexpr Class kControl{0b1000};
constexpr Class kJump{0b1111, kBranch};
constexpr Class kNewJump{0b0001, kBranch | kOnlyBranch | kNoSlot1Store};
constexpr Class kLd{0b0011, kLoad};
constexpr Class kSt{0b0011, kStore};
constexpr Class kMemop{0b0001, kLoad | kStore | kNoSlot1Store};
constexpr Class kSystem{0b0011};
constexpr Class kDma{0b0001, kSolo, Unit::kDma};
constexpr Class kSubA = Sub(SubGroup::kA, kAlu32);
constexpr Class kSubL1 = Sub(SubGroup::kL1, kLoad);
constexpr Class kSubL2 = Sub(SubGroup::kL2, kLoad);
constexpr Class kSubJump = Sub(SubGroup::kL2, kBranch);
constexpr Class kSubS1 = Sub(SubGroup::kS1, kStore);
constexpr Class kSubS2 = Sub(SubGroup::kS2, kStore);
constexpr Class kVa = Hvx(0b1111, HvxPipes::kAny);
constexpr Class kVaPair = Hvx(0b1111, HvxPipes::kAnyPair);
constexpr Class kVx = Hvx(0b1100, HvxPipes::kMultiply);
constexpr Class kVxPair = Hvx(0b1100, HvxPipes::kBothMultiplies);
constexpr Class kVs = Hvx(0b1111, HvxPipes::kShift);
constexpr Class kVp = Hvx(0b1111, HvxPipes::kPermute);
constexpr Class kVpVs = Hvx(0b1111, HvxPipes::kShiftAndPermute);
constexpr Class kVTmp = Hvx(0b1111, HvxPipes::kNone);
constexpr Class kHist = Hvx(0b1111, HvxPipes::kAll);
constexpr Class kExtract = Hvx(0b0001, HvxPipes::kAny, kSolo);
constexpr Class kVLd = Hvx(0b0011, HvxPipes::kAny, kLoad | kNoSlot1Store);
constexpr Class kVLdTmp = Hvx(0b0011, HvxPipes::kNone, kLoad | kNoSlot1Store);
constexpr Class kVLdU = Hvx(0b0001, HvxPipes::kPermute, kLoad | kBlocksSlot1);
constexpr Class kVSt = Hvx(0b0001, HvxPipes::kAny, kStore);
constexpr Class kVStNew = Hvx(0b0001, HvxPipes::kNone, kStore);
constexpr Class kVStU = Hvx(0b0001, HvxPipes::kPermute, kStore | kBlocksSlot1);
constexpr Class kVGather = Hvx(0b0011, HvxPipes::kAny, kLoad | kGather);
constexpr Class kVGatherPair = Hvx(0b0011, HvxPipes::kAnyPair, kLoad | kGather);
constexpr Class kVScatter = Hvx(0b0001, HvxPipes::kAny, kStore);
constexpr Class kVScatterPair = Hvx(0b0001, HvxPipes::kAnyPair, kStore);
constexpr Class kMx{0b0001, 0, Unit::kHmx};
constexpr Class kMxAct{0b0010, kHmxActivation, Unit::kHmx};
constexpr Class kMxWeight{0b0001, kHmxWeight, Unit::kHmx};

// A row's flags may also narrow its class's slots and give its first generation.
constexpr int kSlotsShift = 32;
constexpr uint64_t kSlot0 = uint64_t{0b0001} << kSlotsShift;
constexpr uint64_t kSlot2 = uint64_t{0b0100} << kSlotsShift;
constexpr uint64_t kSlot3 = uint64_t{0b1000} << kSlotsShift;
constexpr uint64_t kSlot23 = kSlot2 | kSlot3;
constexpr int kArchShift = 40;
constexpr uint8_t kOldestArch = 0x68;
constexpr uint64_t kV69 = uint64_t{0x69} << kArchShift;
constexpr uint64_t kV73 = uint64_t{0x73} << kArchShift;
constexpr uint64_t kV79 = uint64_t{0x79} << kArchShift;

struct Row {
  const char* name;
  const char* syntax;
  const char* pattern;
  Class kind;
  uint64_t flags = 0;
  const char* implicit = "";
};

constexpr Row kRows[] = {
#define OP(name, ...) {#name, __VA_ARGS__},
#include "isa/table/all.def"
#undef OP
};

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

void ReadOperands(OpInfo& info) {
  for (auto token = NextOperand(info.syntax, 0); token;
       token = NextOperand(info.syntax, token->end)) {
    const OperandInfo& operand = token->operand;
    if (info.Find(operand.letter) != kNoOperand) continue;
    if (operand.extendable) info.extendable = info.operand_count;
    if (operand.is_new && operand.kind != OperandKind::kPred) info.flags |= kNewValue;
    if (operand.kind == OperandKind::kVec || operand.kind == OperandKind::kVecPair) {
      const std::string_view suffix = info.syntax.substr(token->end);
      if (suffix.starts_with(".cur")) info.flags |= kCur;
      if (suffix.starts_with(".tmp")) info.flags |= kTmp;
    }
    info.operand[info.operand_count++] = operand;
  }
}

void ReadPattern(std::string_view pattern, OpInfo& info) {
  std::array<uint32_t, 128> bits_of{};
  uint32_t bit = 1U << (pattern.size() - 1);
  for (const char symbol : pattern) {
    bits_of[static_cast<uint8_t>(symbol)] |= bit;
    bit >>= 1;
  }
  info.fixed_bits = bits_of['1'];
  info.fixed_mask = bits_of['0'] | bits_of['1'];
  for (OperandInfo& operand : std::span(info.operand).first(info.operand_count)) {
    operand.field = bits_of[static_cast<uint8_t>(operand.letter)];
    if (operand.kind != OperandKind::kImm) operand.bits = std::popcount(operand.field);
  }
}

void ReadCondition(OpInfo& info) {
  const size_t at = info.syntax.find("if (");
  if (at == std::string_view::npos) return;
  std::string_view condition = info.syntax.substr(at + 4);
  info.flags |= kConditional;
  if (condition.starts_with('!')) {
    info.flags |= kNegated;
    condition.remove_prefix(1);
  }
  if (condition[0] == 'P' || condition[0] == 'Q') info.predicate = info.Find(condition[1]);
  if (condition.substr(2).starts_with(".new")) info.flags |= kPredicateNew;
  if (Contains(condition, ":t")) info.flags |= kHintTaken;
}

// An address with each operand replaced by its part: Base, Offset, indeX, Scale or Modifier.
struct AddressForm {
  std::string_view parts;
  Addressing addressing;
};

constexpr AddressForm kAddressForms[] = {
    {"B+O", Addressing::kBaseOffset},        {"B++O", Addressing::kPostIncrement},
    {"B++M", Addressing::kPostModifier},     {"B+X<<S", Addressing::kIndexed},
    {"X<<S+O", Addressing::kScaledAbsolute}, {"O", Addressing::kAbsolute},
    {"gp+O", Addressing::kGpRelative},       {"B=O", Addressing::kAbsoluteSet},
    {"B++O:circ(M", Addressing::kCircular},  {"B++I:circ(M", Addressing::kCircularModifier},
    {"B++M:brev", Addressing::kBitReversed}, {"B", Addressing::kBaseOffset},
    {"r29+O", Addressing::kBaseOffset},
};

void ReadAddress(std::string_view address, OpInfo& info) {
  MemoryInfo& memory = info.memory;
  std::string parts;
  size_t done = 0;
  while (const auto token = NextOperand(address, done)) {
    parts += address.substr(done, token->begin - done);
    done = token->end;
    const auto take = [&](char part, int8_t& operand) {
      parts += part;
      operand = info.Find(token->operand.letter);
    };
    if (token->operand.kind == OperandKind::kModifier) {
      take('M', memory.modifier);
    } else if (parts.ends_with("<<")) {
      take('S', memory.scale);
    } else if (token->operand.kind == OperandKind::kImm) {
      take('O', memory.offset);
    } else if (address.substr(done).starts_with("<<")) {
      take('X', memory.index);
    } else {
      take('B', memory.base);
    }
  }
  parts += address.substr(done);
  memory.addressing = std::ranges::find(kAddressForms, parts, &AddressForm::parts)->addressing;
}

void ReadMemory(OpInfo& info) {
  const size_t at = info.syntax.find("mem");
  if (at == std::string_view::npos) return;
  const size_t open = info.syntax.find('(', at);
  const size_t close = info.syntax.find_first_of(",)", open);
  ReadAddress(info.syntax.substr(open + 1, close - open - 1), info);

  MemoryInfo& memory = info.memory;
  const auto data =
      NextOperand(info.syntax, info.Is(kStore)                ? info.syntax.find(')', close)
                               : info.predicate == kNoOperand ? 0
                                                              : info.syntax.find(')'));
  if (data) memory.data = info.Find(data->operand.letter);

  std::string_view width = info.syntax.substr(at + 3, open - at - 3);
  if (info.unit == Unit::kHvx) {
    memory.bytes = 128;
    return;
  }
  const bool is_unsigned = width.starts_with('u');
  width.remove_prefix(is_unsigned ? 1 : 0);
  memory.bytes = 1 << std::string_view("bhwd").find(width[0]);
  memory.is_signed = !is_unsigned && memory.bytes < 4;
  // membh widens bytes to halfwords, as many as fill its destination.
  if (width == "bh") memory.bytes = data->operand.kind == OperandKind::kRegPair ? 4 : 2;
}

RegisterSet Named(std::string_view name) {
  if (name == "v*") return {.v = ~0U};
  int number = 0;
  if (std::from_chars(name.data() + 1, name.data() + name.size(), number).ec == std::errc()) {
    if (name[0] == 'r') return {.r = 1U << number};
    return {.p = static_cast<uint16_t>(1 << number)};
  }
  return {.c = 1U << (std::ranges::find(control::kNames, name) - control::kNames.begin())};
}

void ReadImplicit(std::string_view names, OpInfo& info) {
  RegisterSet* registers = &info.implicit_reads;
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    if (name == "->") {
      registers = &info.implicit_writes;
    } else {
      *registers |= Named(name);
    }
  }
}

void Expand(const Row& row, OpInfo& info) {
  const auto slots = static_cast<uint8_t>(row.flags >> kSlotsShift);
  info.name = row.name;
  info.syntax = row.syntax;
  info.flags = row.kind.flags | static_cast<uint32_t>(row.flags);
  info.unit = row.kind.unit;
  info.slots = slots != 0 ? slots : row.kind.slots;
  info.pipes = row.kind.pipes;
  info.first_arch = std::max(kOldestArch, static_cast<uint8_t>(row.flags >> kArchShift));
  info.predicate = info.extendable = kNoOperand;
  ReadOperands(info);
  ReadPattern(row.pattern, info);
  ReadCondition(info);
  ReadImplicit(row.implicit, info);
  if (info.Is(kLoad | kStore)) ReadMemory(info);
  if (info.Is(kBranch) && Contains(info.syntax, "call")) info.flags |= kCall;
  if (info.Is(kSubInstruction)) {
    info.fixed_mask |= ~0U << kSubInstructionBits;
    info.fixed_bits |= static_cast<uint32_t>(row.kind.group) << kSubInstructionBits;
  }
}

struct Table {
  Table() {
    for (int i = 0; i < kOpCount; ++i) {
      ops[i].op = static_cast<Op>(i);
      Expand(kRows[i], ops[i]);
    }
  }
  std::array<OpInfo, kOpCount> ops{};
};

}  // namespace

std::span<const OpInfo> AllOps() {
  static const Table table;
  return table.ops;
}

}  // namespace hexkiln::isa
