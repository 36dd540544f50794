#include "base/c_boundary.h"

#include <string>

namespace hexkiln {
namespace {

thread_local std::string last_error;

}  // namespace

ErrorKind KindOf(HexkilnStatus status) {
  switch (status) {
    case HEXKILN_BAD_INPUT:
      return ErrorKind::kBadInput;
    case HEXKILN_UNSUPPORTED:
      return ErrorKind::kUnsupported;
    case HEXKILN_INTERNAL:
      return ErrorKind::kInternal;
    default:
      return ErrorKind::kFailed;
  }
}

HexkilnStatus SetLastError(ErrorKind kind, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // short enough to need none
  }
  switch (kind) {
    case ErrorKind::kBadInput:
      return HEXKILN_BAD_INPUT;
    case ErrorKind::kUnsupported:
      return HEXKILN_UNSUPPORTED;
    case ErrorKind::kFailed:
      return HEXKILN_FAILED;
    default:
      return HEXKILN_INTERNAL;
  }
}

const char* LastError() noexcept { return last_error.c_str(); }

}  // namespace hexkiln
