#include "isa/encode.h"

#include <algorithm>

#include "isa/rules.h"
#include "isa/slots.h"
#include "isa/word.h"

namespace hexkiln::isa {
namespace {

bool FitsImmediate(const OperandInfo& operand, int32_t value) {
  if ((value & ((1 << operand.shift) - 1)) != 0) return false;
  const int64_t wide = operand.is_signed ? int64_t{value} : int64_t{static_cast<uint32_t>(value)};
  const int64_t span = int64_t{1} << (operand.bits + operand.shift);
  return operand.is_signed ? -span / 2 <= wide && wide < span / 2 : wide < span;
}

std::string Describe(const OperandInfo& operand) {
  if (operand.kind != OperandKind::kImm) return "a register that it can name";
  const int step = 1 << operand.shift;
  const int64_t span = int64_t{step} << operand.bits;
  const int64_t lowest = operand.is_signed ? -span / 2 : 0;
  return fmt::format("{}from {} to {}", step > 1 ? fmt::format("a multiple of {} ", step) : "",
                     lowest, lowest + span - step);
}

// The distance back to the producer, and which of its results is meant.
uint32_t NewValueField(const OperandInfo& operand, int32_t number, const Guard& guard,
                       std::span<const Instruction> earlier) {
  uint32_t distance = 0;
  for (size_t at = earlier.size(); at-- > 0;) {
    const Instruction& producer = earlier[at];
    distance += CountsInDistance(operand, producer);
    if (Produces(producer, operand, number) && GuardOf(producer).Covers(guard)) {
      return distance << 1 | (NewValues(producer)[0] != number);
    }
  }
  return 0;  // CheckPacket has found a producer, and a consumer always comes last
}

uint32_t EncodeWord(const Instruction& instruction, std::span<const Instruction> earlier) {
  const OpInfo& info = Info(instruction.op);
  uint32_t word = info.fixed_bits;
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    const int32_t value = instruction.operands[i];
    uint32_t field = value >> operand.shift;
    if (instruction.extended && operand.extendable) {
      field = value & kUnextendedMask;
    } else if (IsNewValue(operand)) {
      field = NewValueField(operand, value, GuardOf(instruction), earlier);
    } else if (IsShortRegister(operand)) {
      field = (value < 8 ? value : value - 8) / (operand.kind == OperandKind::kRegPair ? 2 : 1);
    }
    word |= Deposit(field, operand.field);
  }
  return word;
}

uint32_t EncodeExtender(const Instruction& instruction) {
  const uint32_t value = instruction.operands[Info(instruction.op).extendable];
  return Deposit(value >> kUnextendedBits, Info(Op::A4_ext).operand[0].field);
}

Result<uint32_t> EncodeDuplex(const Instruction& high, const Instruction& low) {
  if (low.extended) return BadInput("only the first half of a duplex may be extended");
  const std::array<uint32_t, 2> halves = {EncodeWord(high, {}), EncodeWord(low, {})};
  const std::array groups = {static_cast<SubGroup>(halves[0] >> kSubInstructionBits),
                             static_cast<SubGroup>(halves[1] >> kSubInstructionBits)};
  const auto* found = std::ranges::find(kDuplexClasses, groups);
  if (found == kDuplexClasses.end()) {
    return BadInput("no duplex has {} before {}", Info(high.op).name, Info(low.op).name);
  }
  return Deposit(found - kDuplexClasses.begin(), kDuplexClassField) |
         Deposit(halves[0], kDuplexHalfFields[0]) | Deposit(halves[1], kDuplexHalfFields[1]);
}

// The end of a loop is marked in a word that is not the packet's last.
int FewestWords(const Packet& packet) { return packet.end_loop1 ? 3 : packet.end_loop0 ? 2 : 1; }

Result<Packet> PadAndOrder(Packet packet) {
  while (WordCount(packet.instructions()) < FewestWords(packet) && packet.Add({Op::A2_nop})) {
  }
  HK_TRY(CheckPacket(packet));
  const SlotAssignment slots =
      AssignSlots(packet.instructions(), packet.mem_noshuf ? Order::kNoshuf : Order::kProgram);
  Packet ordered = packet;
  for (int i = 0; i < packet.count; ++i)
    ordered.instruction[i] = packet.instruction[slots.order[i]];
  return ordered;
}

}  // namespace

bool FitsField(const OperandInfo& operand, int32_t value) {
  using enum OperandKind;
  if (operand.kind == kImm) return FitsImmediate(operand, value);
  if (IsNewValue(operand) && operand.kind == kVec && value == kVtmp) return true;
  if (value < 0 || value >= 32) return false;
  if ((operand.kind == kRegPair || operand.kind == kControlPair) && value % 2 != 0) return false;
  if (operand.kind == kControl || operand.kind == kControlPair) {
    return !control::kNames[value].empty();
  }
  if (IsShortRegister(operand)) return value % 16 < 8;
  return IsNewValue(operand) || value < 1 << operand.bits;
}

Status CheckOperands(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  if (instruction.extended && info.extendable == kNoOperand) {
    return BadInput("{} has no operand that can be extended", info.syntax);
  }
  if (!instruction.extended && info.Is(kNeedsExtender)) {
    return BadInput("{} must be extended", info.syntax);
  }
  for (int i = 0; i < info.operand_count; ++i) {
    const OperandInfo& operand = info.operand[i];
    const int32_t value = instruction.operands[i];
    if ((instruction.extended && operand.extendable) || FitsField(operand, value)) continue;
    return BadInput("operand {} of {} is {}; it must be {}", i + 1, info.syntax, value,
                    Describe(operand));
  }
  return {};
}

Status Encode(const Packet& packet, std::vector<uint32_t>& code) {
  for (const Instruction& instruction : packet.instructions()) HK_TRY(CheckOperands(instruction));
  const Packet ordered = HK_TRY(PadAndOrder(packet));
  const std::span<const Instruction> instructions = ordered.instructions();

  std::array<uint32_t, kMaxPacketWords> words{};
  int count = 0;
  uint32_t last_parse = kParseLast;
  for (size_t i = 0; i < instructions.size(); ++i) {
    if (instructions[i].extended) words[count++] = EncodeExtender(instructions[i]);
    if (Info(instructions[i].op).Is(kSubInstruction)) {
      words[count++] = HK_TRY(EncodeDuplex(instructions[i], instructions[i + 1]));
      last_parse = kParseDuplex;
      break;
    }
    words[count++] = EncodeWord(instructions[i], instructions.first(i));
  }
  for (int i = 0; i < count; ++i) {
    const bool ends_loop = (i == 0 && packet.end_loop0) || (i == 1 && packet.end_loop1);
    code.push_back(words[i] | (i == count - 1 ? last_parse
                               : ends_loop    ? kParseEndLoop
                                              : kParseMore));
  }
  return {};
}

int EncodedBytes(const Packet& packet) {
  return std::max(SizeBytes(packet), 4 * FewestWords(packet));
}

}  // namespace hexkiln::isa
