// FastRPC's result codes in words.
#pragma once

#include <string>
#include <string_view>

#include "hexkiln/fastrpc/errors.h"

namespace hexkiln::fastrpc {

struct ErrorCode {
  int host_value;
  std::string_view name;  // "AEE_EUNABLETOLOAD"
  std::string_view likely_cause;
};

// The value that code built for the DSP gives to the same name.
constexpr int OnDsp(int host_value) { return AEE_DSP_OFFSET + host_value; }

// Takes the host's form or the DSP's. Null for an unknown code.
const ErrorCode* FindErrorCode(int code);

// "0x80000406 (AEE_EUNABLETOLOAD)", or only the number.
std::string ErrorName(int code);

// The DSP process crashed or the DSP restarted: every handle and mapping must be made again.
bool ProcessIsGone(int code);

}  // namespace hexkiln::fastrpc
