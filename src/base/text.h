#pragma once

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

std::string ToLower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// Safe to write to a terminal: control codes, direction overrides and broken UTF-8 become \xNN.
// Bytes listed in `keep`, such as "\n", pass.
std::string Printable(std::string_view text, std::string_view keep = "");

}  // namespace hexkiln
