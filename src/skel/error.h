#pragma once

#include "hexkiln/fastrpc/errors.h"

namespace hexkiln::skel {

// Keeps the reason for the host, which gets only a code from FastRPC, and returns `code`.
int Fail(int code, const char* format, ...) __attribute__((format(printf, 2, 3)));

// Copies the reason out and forgets it.
void TakeLastError(char* text, int capacity);

}  // namespace hexkiln::skel

#define HK_RETURN_IF_FAILED(call) \
  if (const int hk_code = (call); hk_code != AEE_SUCCESS) return hk_code
