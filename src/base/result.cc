#include "base/result.h"

namespace hexkiln::detail {

Failure MakeFailure(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  return Failure(Error{kind, fmt::vformat(format, args)});
}

}  // namespace hexkiln::detail
