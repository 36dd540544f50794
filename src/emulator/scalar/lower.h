// Turns scalar instructions into actions, by their syntax.
#pragma once

#include <string_view>
#include <vector>

#include "emulator/core/action.h"

namespace hexkiln::emulator {

class ScalarLowering {
 public:
  // For the packet at `address`.
  ScalarLowering(uint32_t address, std::vector<Action>& actions)
      : address_(address), actions_(actions) {}

  // False if the instruction has no semantics.
  bool Add(const isa::Instruction& instruction);

 private:
  struct Statement;

  Statement Parse(std::string_view syntax) const;
  bool Lower(Statement statement);
  bool LowerCondition(Statement& statement);
  bool LowerAddress(Statement& statement);
  bool LowerControlMove(const Statement& statement);
  bool LowerCompound(const Statement& statement);
  bool Emit(std::string_view shape, std::vector<Argument> arguments, bool is_preparation = false);
  // Emits "Rd = `shape`" into a temporary, and gives that as a source.
  std::optional<Argument> Evaluate(std::string_view shape, std::vector<Argument> arguments,
                                   bool is_preparation = false);

  uint32_t address_;
  std::vector<Action>& actions_;
  int temporaries_ = 0;
  const isa::Instruction* instruction_ = nullptr;
  std::optional<Argument> condition_;
  bool negated_ = false;
};

// What a packet marked :endloop0, :endloop1 or both does last.
Handler LoopEnd(bool loop0, bool loop1);

}  // namespace hexkiln::emulator
