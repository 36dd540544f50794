#include "skel/error.h"

#include "hexkiln/dsp/libc.h"

namespace hexkiln::skel {
namespace {

char last_error[256];

}  // namespace

int Fail(int code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  return code;
}

void TakeLastError(char* text, int capacity) {
  if (capacity > 0) strlcpy(text, last_error, capacity);
  last_error[0] = 0;
}

}  // namespace hexkiln::skel
