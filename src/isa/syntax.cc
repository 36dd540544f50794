#include "isa/syntax.h"

namespace hexkiln::isa {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }

char At(std::string_view text, size_t index) { return index < text.size() ? text[index] : '\0'; }

OperandKind KindOf(char file, bool is_pair) {
  using enum OperandKind;
  switch (file) {
    case 'P':
      return kPred;
    case 'Q':
      return kVecPred;
    case 'M':
      return kModifier;
    case 'C':
      return is_pair ? kControlPair : kControl;
    case 'V':
    case 'O':
      return is_pair ? kVecPair : kVec;
    default:
      return is_pair ? kRegPair : kReg;
  }
}

OperandToken Register(std::string_view syntax, size_t begin) {
  const char letter = syntax[begin + 1];
  const bool is_pair = At(syntax, begin + 2) == letter;
  const size_t end = begin + (is_pair ? 3 : 2);
  OperandInfo operand{.kind = KindOf(syntax[begin], is_pair), .letter = letter};
  if (letter == 'd' || letter == 'e') operand.access = Access::kWrite;
  if (letter == 'x' || letter == 'y') operand.access = Access::kReadWrite;
  operand.is_new = syntax.substr(end).starts_with(".new");
  return {begin, end, operand};
}

OperandToken Immediate(std::string_view syntax, size_t begin) {
  OperandInfo operand;
  operand.extendable = syntax[begin + 1] == '#';
  size_t at = begin + (operand.extendable ? 2 : 1);
  const char type = syntax[at++];
  operand.letter = IsUpper(type) ? 'I' : 'i';
  operand.is_signed = type != 'u' && type != 'U';
  operand.pc_relative = type == 'r';
  while (IsDigit(At(syntax, at))) operand.bits = operand.bits * 10 + (syntax[at++] - '0');
  if (At(syntax, at) == ':' && IsDigit(At(syntax, at + 1))) {
    operand.shift = syntax[at + 1] - '0';
    at += 2;
  }
  return {begin, at, operand};
}

}  // namespace

std::optional<OperandToken> NextOperand(std::string_view syntax, size_t from) {
  for (size_t at = from; at + 1 < syntax.size(); ++at) {
    const char first = syntax[at];
    const char second = syntax[at + 1];
    if (IsUpper(first) && IsLower(second)) return Register(syntax, at);
    if (first == '#' && !IsDigit(second) && second != '-') return Immediate(syntax, at);
  }
  return std::nullopt;
}

}  // namespace hexkiln::isa
