#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hexkiln::emulator {

// "file:///LIBRARY?ENTRY&_modver=1.0&_dom=cdsp&_session=1", or a bare interface name.
struct Uri {
  static Result<Uri> Parse(std::string_view text);

  std::string text;
  std::string library;
  std::string entry;
  bool takes_handle = false;  // the entry has open and close methods, and a handle comes first
  std::optional<std::string> domain;
  int session = 0;
};

}  // namespace hexkiln::emulator
