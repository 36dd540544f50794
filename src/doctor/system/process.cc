// The formats are those of proc(5).
#include <set>

#include "base/text.h"
#include "doctor/formats/bytes.h"
#include "doctor/system/launch.h"

namespace hexkiln::doctor {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

std::optional<User> ReadUser(const Root& root, const std::string& status) {
  // The second number is the effective id.
  const auto uid = ParseNumber(Search(status, R"((?m)^Uid:\s+\d+\s+(\d+))"));
  if (!uid) return std::nullopt;
  User user{.uid = static_cast<uint32_t>(*uid), .name = UserName(root, *uid)};
  for (const char* pattern : {R"((?m)^Gid:\s+\d+\s+(\d+))", R"((?m)^Groups:(.*))"}) {
    for (const std::string& group : Fields(Search(status, pattern))) {
      if (const auto gid = ParseNumber(group)) user.groups.push_back(*gid);
    }
  }
  return user;
}

std::vector<Launch::MappedFile> ReadMaps(const std::string& maps) {
  std::vector<Launch::MappedFile> files;
  std::set<std::string_view> seen;
  for (const std::string_view line : Split(maps, '\n')) {
    std::string_view path = Search(line, R"(^(?:\S+\s+){5}(/.*))");
    if (path.empty() || !seen.insert(path).second) continue;
    const bool deleted = path.ends_with(kDeleted);
    if (deleted) path.remove_suffix(kDeleted.size());
    files.push_back({std::string(path), deleted});
  }
  return files;
}

}  // namespace

Result<Launch> LaunchOfProcess(const Root& root, int64_t pid) {
  const std::string folder = fmt::format("/proc/{}/", pid);
  if (!root.Exists(folder)) return BadInput("there is no process {}", pid);
  const std::optional<std::string> maps = root.ReadBytes(folder + "maps");
  if (!maps) return BadInput("cannot read {}maps; run as the process's user, or as root", folder);

  Launch launch{.source = fmt::format("process {}", pid),
                .user = ReadUser(root, root.ReadText(folder + "status")),
                .working_folder = root.StatLink(folder + "cwd").value_or(Entry()).link,
                .program = root.StatLink(folder + "exe").value_or(Entry()).link,
                .mapped = ReadMaps(DecodeText(*maps))};
  if (launch.program.ends_with(kDeleted)) launch.program.clear();
  const std::string environment = root.ReadBytes(folder + "environ").value_or("");
  for (const std::string_view variable : Split(environment, '\0')) {
    const size_t equals = variable.find('=');
    if (equals != std::string_view::npos) {
      launch.environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
    }
  }
  return launch;
}

}  // namespace hexkiln::doctor
