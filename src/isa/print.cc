#include "isa/print.h"

#include <fmt/format.h>

#include <bit>

#include "isa/decode.h"
#include "isa/syntax.h"
#include "isa/word.h"

namespace hexkiln::isa {
namespace {

std::string RegisterName(OperandKind kind, int32_t number) {
  switch (kind) {
    case OperandKind::kReg:
      return fmt::format("r{}", number);
    case OperandKind::kRegPair:
      return fmt::format("r{}:{}", number ^ 1, number);
    case OperandKind::kPred:
      return fmt::format("p{}", number);
    case OperandKind::kControl:
      return std::string(control::kNames[number & 31]);
    case OperandKind::kControlPair:
      return fmt::format("c{}:{}", number ^ 1, number);
    case OperandKind::kModifier:
      return fmt::format("m{}", number);
    case OperandKind::kVec:
      return number == kVtmp ? "vtmp" : fmt::format("v{}", number);
    case OperandKind::kVecPair:
      return fmt::format("v{}:{}", number ^ 1, number);
    case OperandKind::kVecPred:
      return fmt::format("q{}", number);
    case OperandKind::kImm:
      break;
  }
  return {};
}

std::string OperandText(const OperandInfo& operand, int32_t value, bool extended,
                        uint32_t address) {
  if (operand.kind != OperandKind::kImm) return RegisterName(operand.kind, value);
  if (operand.pc_relative) return fmt::format("{:#x}", address + value);
  const int64_t wide = operand.is_signed ? int64_t{value} : int64_t{static_cast<uint32_t>(value)};
  return fmt::format("{}{}", extended && operand.extendable ? "##" : "#", wide);
}

}  // namespace

std::string ToText(const Instruction& instruction, uint32_t packet_address) {
  if (instruction.op == Op::S2_allocframe && instruction.operands[0] == kSp) {
    return fmt::format("allocframe(#{})", instruction.operands[1]);
  }
  const OpInfo& info = Info(instruction.op);
  std::string text;
  size_t done = 0;
  while (const auto token = NextOperand(info.syntax, done)) {
    const int index = info.Find(token->operand.letter);
    const OperandInfo& operand = info.operand[index];
    const int32_t value = instruction.operands[index];
    if (IsNewValue(operand) && value < 0) {  // a word alone does not say which register
      text += info.syntax.substr(done, token->end - done);
    } else {
      text += info.syntax.substr(done, token->begin - done);
      if (instruction.extended && text.ends_with("gp+")) text.resize(text.size() - 3);
      text += OperandText(operand, value, instruction.extended, packet_address);
    }
    done = token->end;
  }
  return text += info.syntax.substr(done);
}

std::string ToText(const Packet& packet, uint32_t address) {
  std::string text = "{ ";
  for (int i = 0; i < packet.count; ++i) {
    text += (i == 0 ? "" : "; ") + ToText(packet.instruction[i], address);
  }
  return text + " }" + Attributes(packet);
}

std::string Attributes(const Packet& packet) {
  std::string text;
  if (packet.mem_noshuf) text += ":mem_noshuf";
  if (packet.end_loop0 || packet.end_loop1) text += ":endloop";
  if (packet.end_loop0) text += '0';
  if (packet.end_loop1) text += '1';
  return text;
}

std::string WordText(uint32_t word, uint32_t packet_address) {
  if ((word & kParseMask) != kParseDuplex) {
    if (const auto instruction = DecodeWord(word)) return ToText(*instruction, packet_address);
  } else if (const auto halves = DecodeDuplex(word)) {
    return ToText((*halves)[0]) + "; " + ToText((*halves)[1]);
  }
  return fmt::format(".word {:#010x}", word);
}

std::string Disassemble(std::span<const uint32_t> words, uint32_t address) {
  if (const auto packet = DecodeUnchecked(words)) return ToText(*packet, address);
  std::string text = "{ ";
  for (size_t i = 0; i < words.size() && i < kMaxPacketWords; ++i) {
    text += (i == 0 ? "" : "; ") + WordText(words[i], address);
    if (EndsPacket(words[i])) break;
  }
  return text + " }";
}

std::string FirstName(const RegisterSet& registers) {
  using enum OperandKind;
  if (registers.r != 0) return RegisterName(kReg, std::countr_zero(registers.r));
  if (registers.v != 0) return RegisterName(kVec, std::countr_zero(registers.v));
  if (registers.p != 0) return RegisterName(kPred, std::countr_zero(registers.p));
  if (registers.q != 0) return RegisterName(kVecPred, std::countr_zero(registers.q));
  return RegisterName(kControl, std::countr_zero(registers.c));
}

}  // namespace hexkiln::isa
