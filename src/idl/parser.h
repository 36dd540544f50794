// The grammar of FastRPC's IDL, a subset of OMG IDL.
#pragma once

#include <memory>
#include <vector>

#include "base/result.h"
#include "idl/lexer.h"
#include "idl/model.h"

namespace hexkiln::idl {

// Takes the preprocessor's output, which must outlive the model.
Result<std::unique_ptr<Model>> Parse(std::vector<Token> tokens);

}  // namespace hexkiln::idl
