// Assertions on Result.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "base/result.h"

namespace hexkiln::test {

// The value; an error fails the test with its message.
template <class T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::Unwrap(std::move(result));
}

// The message; success fails the test.
template <class T>
std::string ErrorOf(const Result<T>& result) {
  if (result) throw std::runtime_error("expected an error, but the call succeeded");
  return result.error().message;
}

}  // namespace hexkiln::test

#define EXPECT_ERROR(result, text) \
  EXPECT_THAT(::hexkiln::test::ErrorOf(result), ::testing::HasSubstr(text))
