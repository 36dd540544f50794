// An instruction's syntax without its letters and spaces, by which its semantics are found.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/core/step.h"

namespace hexkiln::emulator::scalar {

// In a shape, each operand is one of these: word, pair, half, predicate, control, control pair and
// immediate. "Rd = add(Rs,#s16)" has the shape "R=add(R,N)".
inline constexpr std::string_view kPlaceholders = "RDHPCKN";

struct Token {
  char placeholder;
  char letter = 0;       // of the instruction's operand; 0 for r29, p0, #-1 and the like
  int32_t literal = 0;   // the constant, or the register as numbered in registers.h
  bool is_high = false;  // Rs.h
  bool is_new = false;
};

// Appends a token for each placeholder.
std::string ShapeOf(std::string_view syntax, std::vector<Token>& tokens);

struct Semantics {
  Handler run;
  bool is_timed;
  uint32_t suffixes;  // for Mode
};

std::optional<Semantics> FindSemantics(std::string shape);

}  // namespace hexkiln::emulator::scalar
