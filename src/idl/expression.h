// Constant expressions, for `const`, array sizes and #if.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "base/result.h"
#include "idl/lexer.h"

namespace hexkiln::idl {

// Holds every signed and unsigned 64-bit value. Characters and booleans are integers too.
using Integer = __int128;

struct Text {
  std::u16string units;  // bytes, unless wide
  bool wide = false;
};

using Value = std::variant<Integer, double, Text>;

// Takes a name, which may be scoped, from the cursor and gives its value.
using NameReader = std::function<Result<Value>(TokenCursor&)>;

// C's operators and precedence, in exact arithmetic. Between angle brackets, '>' ends it.
Result<Value> ReadExpression(TokenCursor& cursor, const NameReader& read_name,
                             bool in_angles = false);

}  // namespace hexkiln::idl
