#include "cli/command.h"

#include "base/text.h"

namespace hexkiln::cli {

std::vector<CommandInfo>& AllCommands() {
  static std::vector<CommandInfo> commands;
  return commands;
}

void Note(std::string_view line) { fmt::print(stderr, "{}\n", Printable(line, "\n\t")); }

}  // namespace hexkiln::cli
