#pragma once

#include <concepts>
#include <type_traits>

namespace hexkiln {

// For value >= 0 and step > 0.
template <std::integral T>
constexpr T CeilDiv(T value, std::type_identity_t<T> step) {
  return (value + step - 1) / step;
}

template <std::integral T>
constexpr T RoundUp(T value, std::type_identity_t<T> step) {
  return CeilDiv(value, step) * step;
}

}  // namespace hexkiln
