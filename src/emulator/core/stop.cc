#include "emulator/core/stop.h"

#include <fmt/format.h>

namespace hexkiln::emulator {

std::string Stop::ToText() const {
  std::string text = fmt::format("{} [{}]: {}; thread '{}' at 0x{:08x}",
                                 is_hazard ? "hazard" : "fault", rule, details, thread, address);
  if (!symbol.empty()) text += fmt::format(" <{}>", symbol);
  if (!disassembly.empty()) text += ": " + disassembly;
  return text;
}

}  // namespace hexkiln::emulator
