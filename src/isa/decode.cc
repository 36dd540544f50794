#include "isa/decode.h"

#include <algorithm>
#include <vector>

#include "isa/encode.h"
#include "isa/rules.h"
#include "isa/slots.h"
#include "isa/word.h"

namespace hexkiln::isa {
namespace {

// The rows that a word may be, by its top byte.
class Index {
 public:
  Index() {
    for (const OpInfo& info : AllOps()) {
      const Candidate candidate{info.fixed_mask, info.fixed_bits, info.op};
      if (info.Is(kSubInstruction)) {
        sub_instructions_.push_back(candidate);
        continue;
      }
      const uint32_t free = ~info.fixed_mask >> 24;
      for (uint32_t bits = free;; bits = (bits - 1) & free) {
        by_top_byte_[info.fixed_bits >> 24 | bits].push_back(candidate);
        if (bits == 0) break;
      }
    }
  }

  static const Index& Get() {
    static const Index& index = *new Index;  // other threads may still decode during exit
    return index;
  }

  const OpInfo* FindWord(uint32_t word) const { return Find(by_top_byte_[word >> 24], word); }
  const OpInfo* FindHalf(uint32_t half) const { return Find(sub_instructions_, half); }

 private:
  struct Candidate {
    uint32_t mask;
    uint32_t bits;
    Op op;
  };

  static const OpInfo* Find(std::span<const Candidate> candidates, uint32_t word) {
    for (const Candidate& candidate : candidates) {
      if ((word & candidate.mask) == candidate.bits) return &Info(candidate.op);
    }
    return nullptr;
  }

  std::array<std::vector<Candidate>, 256> by_top_byte_;
  std::vector<Candidate> sub_instructions_;
};

int32_t ValueOf(const OperandInfo& operand, uint32_t field) {
  if (IsNewValue(operand)) return ~static_cast<int32_t>(field);
  if (IsShortRegister(operand)) {
    const int32_t number = operand.kind == OperandKind::kRegPair ? 2 * field : field;
    return number < 8 ? number : number + 8;
  }
  const int unused = 32 - operand.bits;
  if (operand.is_signed) field = static_cast<int32_t>(field << unused) >> unused;
  return field << operand.shift;
}

std::optional<Instruction> ReadOperands(const OpInfo* info, uint32_t word) {
  if (info == nullptr) return std::nullopt;
  Instruction instruction{info->op};
  for (int i = 0; i < info->operand_count; ++i) {
    const OperandInfo& operand = info->operand[i];
    instruction.operands[i] = ValueOf(operand, Extract(word, operand.field));
    // An odd pair, or a reserved control register.
    if (!IsNewValue(operand) && !FitsField(operand, instruction.operands[i])) return std::nullopt;
  }
  return instruction;
}

Status Extend(Instruction& instruction, std::optional<int32_t> high_bits) {
  const OpInfo& info = Info(instruction.op);
  if (!high_bits) {
    if (info.Is(kNeedsExtender)) return BadInput("{} needs a constant extender", info.name);
    return {};
  }
  if (info.extendable == kNoOperand) {
    return BadInput("{} follows a constant extender but has no operand to extend", info.name);
  }
  int32_t& value = instruction.operands[info.extendable];
  value = *high_bits | (value >> info.operand[info.extendable].shift & kUnextendedMask);
  instruction.extended = true;
  return {};
}

// Replaces the distance to the producer, which is among `earlier`, by its register.
Status ResolveNewValue(Instruction& consumer, std::span<const Instruction> earlier) {
  const OpInfo& info = Info(consumer.op);
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    if (!IsNewValue(operand)) continue;
    const int field = ~consumer.operands[i];
    int distance = 0;
    for (size_t at = earlier.size(); at-- > 0;) {
      if (CountsInDistance(operand, earlier[at]) && ++distance == field >> 1) {
        consumer.operands[i] = NewValuesFor(operand, earlier[at])[field & 1];
      }
    }
    if (consumer.operands[i] < 0) {
      return BadInput("the .new operand of {} has no producer in its packet", info.name);
    }
  }
  return {};
}

Status Append(Packet& packet, Instruction instruction, std::optional<int32_t> extender) {
  HK_TRY(Extend(instruction, extender));
  HK_TRY(ResolveNewValue(instruction, packet.instructions()));
  const auto stores = [](const Instruction& earlier) { return Info(earlier.op).Is(kStore); };
  if (Info(instruction.op).Is(kLoad) && std::ranges::any_of(packet.instructions(), stores)) {
    packet.mem_noshuf = true;
  }
  if (!packet.Add(instruction)) return BadInput("a packet may hold four instructions");
  return {};
}

}  // namespace

bool EndsPacket(uint32_t word) {
  return (word & kParseMask) == kParseLast || (word & kParseMask) == kParseDuplex;
}

std::optional<Instruction> DecodeWord(uint32_t word) {
  return ReadOperands(Index::Get().FindWord(word), word);
}

std::optional<std::array<Instruction, 2>> DecodeDuplex(uint32_t word) {
  const uint32_t duplex_class = Extract(word, kDuplexClassField);
  if (duplex_class >= kDuplexClasses.size()) return std::nullopt;
  std::array<Instruction, 2> halves;
  for (int i = 0; i < 2; ++i) {
    const auto group = static_cast<uint32_t>(kDuplexClasses[duplex_class][i]);
    const uint32_t bits = group << kSubInstructionBits | Extract(word, kDuplexHalfFields[i]);
    const auto half = ReadOperands(Index::Get().FindHalf(bits), bits);
    if (!half) return std::nullopt;
    halves[i] = *half;
  }
  return halves;
}

Result<Packet> DecodeUnchecked(std::span<const uint32_t> words) {
  Packet packet;
  std::optional<int32_t> extender;
  for (size_t i = 0; i < kMaxPacketWords; ++i) {
    if (i == words.size()) return BadInput("the code ends inside a packet");
    const uint32_t word = words[i];
    const uint32_t parse = word & kParseMask;
    if (parse == kParseDuplex) {
      const auto halves = DecodeDuplex(word);
      if (!halves) return BadInput("{:#010x} is not an instruction", word);
      HK_TRY(Append(packet, (*halves)[0], extender));
      HK_TRY(Append(packet, (*halves)[1], std::nullopt));
      return packet;
    }
    if (parse == kParseEndLoop) {
      if (i > 1) return BadInput("only the first two words of a packet may mark the end of a loop");
      (i == 0 ? packet.end_loop0 : packet.end_loop1) = true;
    }
    const auto instruction = DecodeWord(word);
    if (!instruction) return BadInput("{:#010x} is not an instruction", word);
    if (instruction->op == Op::A4_ext && !extender) {
      extender = instruction->operands[0];
    } else {
      HK_TRY(Append(packet, *instruction, std::exchange(extender, std::nullopt)));
    }
    if (parse == kParseLast) {
      if (extender) return BadInput("a constant extender may not end a packet");
      return packet;
    }
  }
  return BadInput("a packet may hold four words");
}

Result<Packet> Decode(std::span<const uint32_t> words) {
  const Packet packet = HK_TRY(DecodeUnchecked(words));
  HK_TRY(CheckPacket(packet));
  const std::string_view rule = AssignSlots(packet.instructions(), Order::kAddress).broken_rule;
  if (!rule.empty()) return BadInput("{}", rule);
  return packet;
}

}  // namespace hexkiln::isa
