#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hexkiln {

// Without ASCII white space at either end.
std::string_view Trim(std::string_view text);

// Keeps empty fields.
std::vector<std::string_view> Split(std::string_view text, char separator);

// UTF-8 with line feeds, from a file as an editor saved it: UTF-8, or UTF-16 with a BOM, with any
// line ends.
std::string DecodeText(std::string_view bytes);

// Empty unless all of the text is one whole number that T can hold.
template <class T = uint64_t>
std::optional<T> ParseNumber(std::string_view text, int base = 10) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string ToLower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// Safe to write to a terminal: control codes, direction overrides and broken UTF-8 become \xNN.
// Bytes listed in `keep`, such as "\n", pass.
std::string Printable(std::string_view text, std::string_view keep = "");

}  // namespace hexkiln
