// The parts of a word that the encoder and the decoder share.
#pragma once

#include <array>
#include <cstdint>

#include "isa/packet.h"

namespace hexkiln::isa {

inline constexpr uint32_t kParseMask = 0xC000;
inline constexpr uint32_t kParseDuplex = 0x0000;  // also ends the packet
inline constexpr uint32_t kParseMore = 0x4000;
inline constexpr uint32_t kParseEndLoop = 0x8000;  // loop 0 in the first word, loop 1 in the second
inline constexpr uint32_t kParseLast = 0xC000;

// An extended operand keeps its low bits, unscaled; the extender has the rest.
inline constexpr int kUnextendedBits = 6;
inline constexpr uint32_t kUnextendedMask = (1 << kUnextendedBits) - 1;

// A duplex has its class in bits 31:29 and 13, slot 1 in bits 28:16 and slot 0 in bits 12:0.
inline constexpr uint32_t kDuplexClassField = 0xE0002000;
inline constexpr std::array<uint32_t, 2> kDuplexHalfFields = {0x1FFF0000, 0x00001FFF};

// The groups of slot 1 and slot 0, by class. Class 15 is reserved.
inline constexpr auto kDuplexClasses = [] {
  using enum SubGroup;
  return std::to_array<std::array<SubGroup, 2>>({
      {kL1, kL1},
      {kL1, kL2},
      {kL2, kL2},
      {kA, kA},
      {kA, kL1},
      {kA, kL2},
      {kA, kS1},
      {kA, kS2},
      {kL1, kS1},
      {kL2, kS1},
      {kS1, kS1},
      {kS1, kS2},
      {kL1, kS2},
      {kL2, kS2},
      {kS2, kS2},
  });
}();

// The bits of `word` under `field`, packed together.
constexpr uint32_t Extract(uint32_t word, uint32_t field) {
  uint32_t value = 0;
  for (uint32_t bit = 1; field != 0; bit <<= 1, field &= field - 1) {
    if (word & field & -field) value |= bit;
  }
  return value;
}

// The low bits of `value`, spread over `field`.
constexpr uint32_t Deposit(uint32_t value, uint32_t field) {
  uint32_t word = 0;
  for (; field != 0; value >>= 1, field &= field - 1) {
    if (value & 1) word |= field & -field;
  }
  return word;
}

// Duplexes and compounds have short fields, which reach r0 to r7 and r16 to r23.
constexpr bool IsShortRegister(const OperandInfo& operand) {
  return (operand.kind == OperandKind::kReg && operand.bits == 4) ||
         (operand.kind == OperandKind::kRegPair && operand.bits == 3);
}

// Its field holds the distance to the producer, not a register number.
constexpr bool IsNewValue(const OperandInfo& operand) {
  return operand.is_new && operand.kind != OperandKind::kPred;
}

// That distance counts HVX instructions alone for a vector, and all instructions for a scalar.
inline bool CountsInDistance(const OperandInfo& operand, const Instruction& passed) {
  return operand.kind == OperandKind::kReg || Info(passed.op).unit == Unit::kHvx;
}

// What `producer` offers to a new-value operand, as NewValues gives it.
inline std::array<int32_t, 2> NewValuesFor(const OperandInfo& operand,
                                           const Instruction& producer) {
  const bool gives_vector = Info(producer.op).unit == Unit::kHvx;
  if (gives_vector != (operand.kind == OperandKind::kVec)) return {-1, -1};
  return NewValues(producer);
}

inline bool Produces(const Instruction& producer, const OperandInfo& operand, int32_t number) {
  const auto [first, second] = NewValuesFor(operand, producer);
  return number >= 0 && (number == first || number == second);
}

// The scalar predicate that an instruction runs under.
struct Guard {
  int predicate = -1;  // none
  bool negated = false;

  // True if whenever `other` runs, so does this.
  bool Covers(const Guard& other) const { return predicate < 0 || *this == other; }
  friend bool operator==(const Guard&, const Guard&) = default;
};

inline Guard GuardOf(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  if (info.predicate != kNoOperand && info.operand[info.predicate].kind == OperandKind::kPred) {
    return {instruction.operands[info.predicate], info.Is(kNegated)};
  }
  if (info.Is(kConditional) && info.Is(kSubInstruction)) return {0, info.Is(kNegated)};
  return {};
}

}  // namespace hexkiln::isa
