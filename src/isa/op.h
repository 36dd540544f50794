// The names of all instructions.
#pragma once

#include <cstdint>

namespace hexkiln::isa {

// One value per row of the table, under the architecture's customary tag.
enum class Op : uint16_t {
#define OP(name, ...) name,
#include "isa/table/all.def"
#undef OP
  kCount,
};

inline constexpr int kOpCount = static_cast<int>(Op::kCount);

}  // namespace hexkiln::isa
