// Inside the plugin, errors are exceptions, as in both C++ APIs that it joins. None leaves it.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/result.h"

namespace hexkiln::ep {

// Call it only in a catch block.
OrtStatus* StatusOfException() noexcept;

// The body of a callback: `return Guard([&] { ... });`.
template <class Body>
OrtStatus* Guard(Body&& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return StatusOfException();
  }
}

[[noreturn]] void Throw(const Failure& failure);

template <class T>
T OrThrow(Result<T> result) {
  if (!result) Throw(Failure(result.error()));
  return detail::Unwrap(std::move(result));
}

}  // namespace hexkiln::ep
