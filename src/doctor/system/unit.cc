// The rules are those of systemd.syntax(7), systemd.unit(5) and systemd.exec(5).
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "doctor/formats/bytes.h"
#include "doctor/system/launch.h"

namespace hexkiln::doctor {
namespace {

constexpr uint64_t kMaxUnitBytes = 1 << 20;
constexpr size_t kMaxEnvironmentFiles = 256;
constexpr size_t kMaxAssignments = 256;  // on a command line

// Highest priority first.
constexpr std::string_view kUnitFolders[] = {"/etc/systemd/system", "/run/systemd/system",
                                             "/usr/local/lib/systemd/system",
                                             "/usr/lib/systemd/system", "/lib/systemd/system"};

bool IsVariableName(std::string_view name) { return !Search(name, R"(^([A-Za-z_]\w*)$)").empty(); }

// Without comments, and with continued lines joined.
std::vector<std::string> LogicalLines(std::string_view bytes, std::string_view joint) {
  std::vector<std::string> lines;
  bool continued = false;
  const std::string text = DecodeText(bytes);
  for (std::string_view line : Split(text, '\n')) {
    line = Trim(line);
    if (line.starts_with('#') || line.starts_with(';')) continue;
    if (!continued) lines.emplace_back();
    continued = (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    lines.back() += line.substr(0, line.size() - (continued ? 1 : 0));
    if (continued) lines.back() += joint;
  }
  return lines;
}

// Removes quotes and backslashes. Spaces outside quotes part the words only if `split`.
std::vector<std::string> Unquote(std::string_view text, bool split) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size() && (split || quote != '\'')) {
      words.back() += text[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (split && quote == 0 && (c == ' ' || c == '\t')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  if (split) std::erase(words, "");
  return words;
}

class Service {
 public:
  Service(const Root& root, std::string_view name) : root_(root), name_(name) {}

  // Returns whether the text has a [Service] section.
  bool Read(std::string_view text) {
    bool found = false;
    std::string section;
    for (const std::string& line : LogicalLines(text, " ")) {
      const std::string_view key = Trim(std::string_view(line).substr(0, line.find('=')));
      if (line.starts_with('[')) section = Trim(line);
      found |= section == "[Service]";
      if (!Contains(line, "=")) continue;
      if (section == "[Service]") {
        // An empty value clears the list.
        std::vector<std::string>& values = settings_[std::string(key)];
        values.emplace_back(Trim(Slice(line, line.find('=') + 1)));
        if (values.back().empty()) values.clear();
      } else if (key.starts_with("Environment")) {
        launch_.ignored.push_back(fmt::format("'{}' is outside the [Service] section", line));
      }
    }
    return found;
  }

  Launch Finish() {
    launch_.source = fmt::format("unit {}", name_);
    ReadUser();
    for (const std::string& word : Words("Environment")) Assign(word, "Environment=");
    ReadEnvironmentFiles();
    for (const std::string& word : Words("UnsetEnvironment")) {
      const std::string name = word.substr(0, word.find('='));
      const std::string* value = launch_.Variable(name);
      if (value && (name == word || word.substr(name.size() + 1) == *value))
        launch_.environment.erase(name);
    }
    std::string folder = Expand(Last("WorkingDirectory"));
    if (folder.starts_with('-')) folder.erase(0, 1);
    launch_.working_folder = folder == "~" ? Home() : JoinPath("/", folder);
    ReadCommand();
    ReadDevicePolicy();
    return std::move(launch_);
  }

 private:
  std::string Last(const char* key) { return settings_[key].empty() ? "" : settings_[key].back(); }
  bool IsOn(const char* key) { return !Search(Last(key), "(?i)^(1|yes|true|on)$").empty(); }
  std::string Home() const { return launch_.user ? launch_.user->home : "/"; }

  std::vector<std::string> Words(const char* key) {
    std::vector<std::string> words;
    for (const std::string& value : settings_[key]) {
      for (const std::string& word : Unquote(value, true)) words.push_back(Expand(word));
    }
    return words;
  }

  std::string Expand(std::string_view text) const {
    const std::string_view stem = name_.substr(0, name_.rfind('.'));
    const size_t at = std::min(stem.find('@'), stem.size());
    const std::string home = Home();
    const std::map<char, std::string_view> specifiers = {
        {'%', "%"},        {'n', name_},
        {'N', stem},       {'p', stem.substr(0, at)},
        {'h', home},       {'t', "/run"},
        {'S', "/var/lib"}, {'i', Slice(stem, at + 1)},
        {'E', "/etc"},     {'I', Slice(stem, at + 1)}};
    std::string expanded;
    for (size_t i = 0; i < text.size(); ++i) {
      const bool known = text[i] == '%' && i + 1 < text.size() && specifiers.contains(text[i + 1]);
      expanded += known ? specifiers.at(text[++i]) : text.substr(i, 1);
    }
    return expanded;
  }

  void Assign(std::string_view assignment, std::string_view place) {
    const size_t equals = assignment.find('=');
    const std::string name(Trim(assignment.substr(0, equals)));
    if (equals == std::string_view::npos || !IsVariableName(name)) {
      launch_.ignored.push_back(fmt::format(
          "systemd ignores '{}' in {}: {}", name, place,
          name.starts_with("export") ? "it does not know 'export'" : "it is not NAME=value"));
      return;
    }
    const std::string& value = launch_.environment[name] = assignment.substr(equals + 1);
    if (name.ends_with("LIBRARY_PATH") && !Search(value, R"((\$\{?\w*PATH|\$\{?HOME))").empty()) {
      launch_.ignored.push_back(
          fmt::format("systemd does not expand variables in {}: {}={}", place, name, value));
    }
  }

  void ReadEnvironmentFiles() {
    size_t count = 0;
    for (const std::string& setting : settings_["EnvironmentFile"]) {
      const bool optional = setting.starts_with('-');
      const std::string pattern = Expand(setting.substr(optional ? 1 : 0));
      const std::vector<std::string> paths = root_.Glob(pattern);
      if (paths.empty() && !optional) {
        launch_.ignored.push_back(
            fmt::format("EnvironmentFile={} does not exist, so the unit will not start", pattern));
      }
      for (const std::string& path : paths) {
        if (++count > kMaxEnvironmentFiles) return;
        const std::optional<std::string> text = root_.ReadBytes(path);
        if (!text) launch_.ignored.push_back(fmt::format("cannot read {}", path));
        for (const std::string& line : LogicalLines(text.value_or(""), "")) {
          const size_t value = line.find('=') + 1;
          if (value == 0) continue;
          Assign(line.substr(0, value) + Unquote(Trim(Slice(line, value)), false).front(), path);
        }
      }
    }
  }

  void ReadUser() {
    constexpr uint32_t kFirstDynamicUid = 61184;
    const std::string name = Expand(Last("User"));
    launch_.user = FindUser(root_, name.empty() && !IsOn("DynamicUser") ? "root" : name);
    if (!launch_.user && IsOn("DynamicUser"))
      launch_.user = {kFirstDynamicUid, {}, "(dynamic)", "/"};
    if (!launch_.user) {
      launch_.ignored.push_back(fmt::format("User={} is not in /etc/passwd", name));
      return;
    }
    std::vector<uint32_t>& groups = launch_.user->groups;
    if (!Last("Group").empty() && !groups.empty()) groups.erase(groups.begin());
    for (const char* key : {"Group", "SupplementaryGroups"}) {
      for (const std::string& group : Words(key)) {
        if (const auto gid = FindGroup(root_, group)) groups.push_back(*gid);
      }
    }
  }

  void ReadCommand() {
    std::vector<std::string> words = Unquote(Expand(Last("ExecStart")), true);
    if (words.empty()) return;
    words[0].erase(0, words[0].find_first_not_of("@-:+!|"));
    size_t at = BaseName(words[0]) == "env" ? 1 : 0;
    for (; at > 0 && at < std::min(words.size(), kMaxAssignments) && Contains(words[at], "=");
         ++at) {
      // Unlike the other settings, a command line does expand ${NAME}.
      const std::string name(Search(words[at], R"(\$\{(\w+)\})"));
      if (!name.empty()) {
        words[at].replace(words[at].find("${" + name + "}"), name.size() + 3,
                          launch_.environment[name]);
      }
      Assign(words[at], "ExecStart=");
    }
    if (at == words.size()) return;
    for (const char* folder :
         {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/bin"}) {
      launch_.program = JoinPath(folder, words[at]);
      if (root_.Exists(launch_.program)) break;
    }
  }

  void ReadDevicePolicy() {
    launch_.private_devices =
        IsOn("PrivateDevices") &&
        !Contains(fmt::to_string(fmt::join(Words("BindPaths"), " ")), "fastrpc");
    const std::string policy = Last("DevicePolicy");
    if (policy == "closed" || policy == "strict" || !settings_["DeviceAllow"].empty()) {
      launch_.allowed_devices = Words("DeviceAllow");
    }
  }

  const Root& root_;
  std::string_view name_;
  std::map<std::string, std::vector<std::string>> settings_;
  Launch launch_;
};

// "app@.service" for "app@one.service".
std::string TemplateName(const std::string& name) {
  const size_t at = name.find('@');
  return at == std::string::npos ? name : name.substr(0, at + 1) + ".service";
}

// By file name, which orders them. One that is already there has priority.
using DropIns = std::map<std::string, std::string>;

void AddDropIns(const Root& root, std::string_view folder, const std::string& name,
                DropIns& drop_ins) {
  for (const std::string& owner : {name, TemplateName(name), std::string("service")}) {
    const std::string place = JoinPath(folder, owner + ".d");
    for (const std::string& file : root.List(place).value_or(std::vector<std::string>())) {
      if (file.ends_with(".conf"))
        drop_ins.emplace(file, root.ReadBytes(JoinPath(place, file)).value_or(""));
    }
  }
}

}  // namespace

Result<Launch> ParseUnit(const Root& root, std::string_view name,
                         const std::vector<std::string>& texts) {
  Service service(root, name);
  bool is_service = false;
  for (const std::string& text : texts) {
    if (text.size() > kMaxUnitBytes)
      return BadInput("{} is larger than {} bytes", name, kMaxUnitBytes);
    is_service |= service.Read(text);
  }
  if (!is_service) return BadInput("{} has no [Service] section", name);
  return service.Finish();
}

Result<Launch> LaunchOfUnit(const Root& root, const std::string& unit) {
  const Root host;
  std::string name(BaseName(unit));
  // Where the file may be: as given on the host, as given on the target, or installed there.
  std::vector<std::pair<const Root*, std::string>> places;
  if (const auto path = root.FromHost(unit)) {
    places.emplace_back(&root, *path);
  } else {
    places.emplace_back(&host, host.FromHost(unit).value_or(unit));
  }
  if (unit.starts_with('/')) places.emplace_back(&root, unit);
  if (unit == name && !places[0].first->IsFile(places[0].second)) {
    if (!name.ends_with(".service")) name += ".service";
    for (const std::string& file : {name, TemplateName(name)}) {
      for (const std::string_view folder : kUnitFolders)
        places.emplace_back(&root, JoinPath(folder, file));
    }
  }
  for (const auto& [owner, path] : places) {
    const std::optional<std::string> text = owner->ReadBytes(path);
    if (!text) continue;
    DropIns drop_ins;
    for (const std::string_view folder : kUnitFolders) AddDropIns(root, folder, name, drop_ins);
    AddDropIns(*owner, DirName(path), name, drop_ins);
    std::vector<std::string> texts = {*text};
    for (const auto& [file, drop_in] : drop_ins) texts.push_back(drop_in);
    return ParseUnit(root, name, texts);
  }
  return BadInput("cannot read the unit {}", unit);
}

}  // namespace hexkiln::doctor
