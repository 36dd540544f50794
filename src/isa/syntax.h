// Finds the operands in a row's syntax.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "isa/info.h"

namespace hexkiln::isa {

struct OperandToken {
  size_t begin;
  size_t end;
  OperandInfo operand;  // without its field, which is in the pattern
};

// The first operand at or after `from`.
std::optional<OperandToken> NextOperand(std::string_view syntax, size_t from);

}  // namespace hexkiln::isa
