// A step before it has a place in its packet, and before its operands have theirs.
#pragma once

#include <optional>
#include <vector>

#include "emulator/core/registers.h"
#include "emulator/core/step.h"

namespace hexkiln::emulator {

// Beyond the numbering of registers.h.
inline constexpr int kVtmpRegister = kRegisterCount;
inline constexpr int kFirstTemporary = kRegisterCount + 1;  // words passed between actions
inline constexpr int kMaxTemporaries = 16;

constexpr bool IsVector(int number) { return number >= kFirstVector && number < kFirstTemporary; }

struct Argument {
  std::array<int, 2> registers{};  // a pair's low half first
  int count = 0;                   // 0 for a constant
  uint32_t constant = 0;
  uint32_t byte_offset = 0;  // 2 for Rs.h
  bool reads = false;
  bool writes = false;
  bool is_new = false;

  static Argument Constant(uint32_t value) { return {.constant = value}; }
  static Argument Source(int number) { return {{number}, 1, 0, 0, true}; }
  static Argument Target(int number) { return {{number}, 1, 0, 0, false, true}; }
  // Operand `index` of an instruction in the packet at `address`.
  static Argument Of(const isa::Instruction& instruction, int index, uint32_t address);

  std::span<const int> each() const { return {registers.data(), static_cast<size_t>(count)}; }
};

struct Action {
  Step step;  // its `op` is the instruction that this is, or is a part of
  std::vector<Argument> arguments;
  std::optional<Argument> condition;
  bool negated = false;
  bool is_preparation = false;  // forms the instruction's address or condition
};

}  // namespace hexkiln::emulator
