// The three generated files.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "idl/model.h"

namespace hexkiln::idl {

std::string EmitHeader(const Model& model);

// `header` is the header's file name.
Result<std::string> EmitStub(const Model& model, std::string_view header);
Result<std::string> EmitSkel(const Model& model, std::string_view header);

}  // namespace hexkiln::idl
