// The QNN and FastRPC result codes in a line of a log.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hexkiln::doctor {

struct Code {
  std::string_view family;  // "QNN" or "FastRPC"
  std::string number;       // as that family usually writes it: "14001", "0x80000406"
  std::string meaning;

  bool operator==(const Code&) const = default;
};

std::vector<Code> DecodeCodes(std::string_view line);

}  // namespace hexkiln::doctor
