#include "ep/guard.h"

#include <array>
#include <cstdio>

#include "hexkiln/ep.h"
#include "hexkiln/hexkiln_cxx.h"

namespace hexkiln::ep {
namespace {

// Never ORT_EP_FAIL: on that code, Python's InferenceSession runs the model on the CPU instead.
OrtStatus* MakeStatus(bool bad_input, const char* cause) noexcept {
  std::array<char, 2048> message;  // ONNX Runtime keeps no more
  std::snprintf(message.data(), message.size(), HEXKILN_EP_ERROR_PREFIX "%s", cause);
  return Ort::GetApi().CreateStatus(bad_input ? ORT_INVALID_ARGUMENT : ORT_FAIL, message.data());
}

}  // namespace

OrtStatus* StatusOfException() noexcept {
  try {
    throw;
  } catch (const runtime::Exception& error) {
    return MakeStatus(error.status() == HEXKILN_BAD_INPUT, error.what());
  } catch (const std::exception& error) {
    return MakeStatus(false, error.what());
  } catch (...) {
    return MakeStatus(false, "unknown exception");
  }
}

void Throw(const Failure& failure) {
  const Error& error = failure.value();
  throw runtime::Exception(error.kind == ErrorKind::kBadInput ? HEXKILN_BAD_INPUT : HEXKILN_FAILED,
                           error.message);
}

}  // namespace hexkiln::ep
