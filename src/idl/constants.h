// The values of `const` declarations.
#pragma once

#include <string>

#include "base/result.h"
#include "idl/expression.h"
#include "idl/model.h"

namespace hexkiln::idl {

// The value as `type` holds it. An integer may be written signed or unsigned, as in ~0.
Result<Value> Convert(const Value& value, const Type& type, const Location& where);

// The value as C source.
std::string LiteralOf(const Value& value);

// The three numbers of an IDL_VERSION; nothing unless it is a string like "1.2.3".
std::optional<std::array<uint32_t, 3>> VersionOf(const Value& value);

}  // namespace hexkiln::idl
