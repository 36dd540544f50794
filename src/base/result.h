// The one error policy: whatever can fail returns a Result, and an error keeps its first cause.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <type_traits>
#include <utility>

namespace hexkiln {

enum class ErrorKind {
  kBadInput,     // the caller's argument or file; commands exit with 2
  kUnsupported,  // valid, but beyond what this build or chip can do
  kFailed,       // the system, the transport or the DSP
  kInternal,     // a bug in Hexkiln
};

struct Error {
  ErrorKind kind;
  std::string message;  // lower case, no full stop: the place, the value and the rule
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

namespace detail {

Failure MakeFailure(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class T>
T Unwrap(Result<T>&& result) {
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace detail

template <class... Args>
Failure BadInput(fmt::format_string<Args...> format, Args&&... args) {
  return detail::MakeFailure(ErrorKind::kBadInput, format.get(), fmt::make_format_args(args...));
}

template <class... Args>
Failure Unsupported(fmt::format_string<Args...> format, Args&&... args) {
  return detail::MakeFailure(ErrorKind::kUnsupported, format.get(), fmt::make_format_args(args...));
}

template <class... Args>
Failure Failed(fmt::format_string<Args...> format, Args&&... args) {
  return detail::MakeFailure(ErrorKind::kFailed, format.get(), fmt::make_format_args(args...));
}

template <class... Args>
Failure Internal(fmt::format_string<Args...> format, Args&&... args) {
  return detail::MakeFailure(ErrorKind::kInternal, format.get(), fmt::make_format_args(args...));
}

// Says where an error happened: "<place>: <cause>".
template <class T>
Result<T> Within(std::string_view place, Result<T> result) {
  if (!result) result.error().message.insert(0, std::string(place) + ": ");
  return result;
}

}  // namespace hexkiln

// The value of a Result, or a return of its error: `auto bytes = HK_TRY(ReadFile(path));`.
#define HK_TRY(...)                                                          \
  ({                                                                         \
    auto hk_result = (__VA_ARGS__);                                          \
    if (!hk_result) return ::hexkiln::Failure(std::move(hk_result).error()); \
    ::hexkiln::detail::Unwrap(std::move(hk_result));                         \
  })
