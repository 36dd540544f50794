#include "doctor/system/root.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "doctor/formats/bytes.h"

namespace hexkiln::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // as in Linux
constexpr uint64_t kMaxTextBytes = 32 << 20;
constexpr size_t kMaxGlobMatches = 8192;

// Last first, so that the next to take is at the back.
void PushComponents(std::string_view path, std::vector<std::string>& pending) {
  const std::vector<std::string_view> components = Split(path, '/');
  for (size_t i = components.size(); i-- > 0;) {
    if (!components[i].empty() && components[i] != ".") pending.emplace_back(components[i]);
  }
}

bool IsSystemPath(std::string_view path) {
  return !Search(
              path,
              R"(^/(s?bin|lib\w*|usr|etc|sys|proc|run|dev|system|vendor|odm|dsp|\.dockerenv)(?:/|$))")
              .empty();
}

std::string Normal(const fs::path& path) {
  std::error_code ignored;
  const std::string text = fs::absolute(path, ignored).lexically_normal();
  return text.size() > 1 && text.ends_with('/') ? text.substr(0, text.size() - 1) : text;
}

}  // namespace

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string DirName(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string_view::npos ? "/" : std::string(path.substr(0, slash));
}

std::string JoinPath(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  if (path.empty() || path == ".") return std::string(folder);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
}

bool IsBelow(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (folder.ends_with('/') || path.size() == folder.size() || path[folder.size()] == '/');
}

std::optional<std::string> Root::FromHost(const fs::path& host_path) const {
  if (is_unseen()) return std::nullopt;
  std::error_code ignored;
  // As written first: the host would resolve the root's absolute links against itself.
  for (const fs::path& path : {host_path, fs::weakly_canonical(host_path, ignored)}) {
    for (const fs::path& base : {base_, fs::canonical(base_, ignored)}) {
      if (path.empty() || base.empty() || !IsBelow(Normal(path), Normal(base))) continue;
      // The root of a process in a container reads as "/", but is not ours.
      if (base != base_ && base == "/") continue;
      return JoinPath("/", Normal(path).substr(Normal(base).size()));
    }
  }
  return std::nullopt;
}

Result<std::string> Root::Attach(const fs::path& host_folder) {
  std::optional<std::string> path = FromHost(host_folder);
  if (!path) {
    std::error_code error;
    path = attached_ = fs::canonical(host_folder, error);
    if (error) return BadInput("cannot read {}: {}", host_folder.string(), error.message());
  }
  const Result<Entry> entry = Stat(*path);
  if (!entry) return BadInput("cannot read {}: {}", host_folder.string(), entry.error().message);
  if (entry->type != Entry::Type::kFolder)
    return BadInput("{} is not a folder", host_folder.string());
  if (const auto names = List(entry->path); !names) return BadInput("{}", names.error().message);
  return entry->path;
}

fs::path Root::HostPath(std::string_view resolved) const {
  if (IsBelow(resolved, attached_) || is_host()) return resolved;
  if (is_unseen()) return IsSystemPath(resolved) ? "" : resolved;
  return base_ / (resolved == "/" ? "." : resolved.substr(1));
}

Result<Entry> Root::Step(const std::string& path) const {
  Result<Entry> entry = native::StatLink(HostPath(path));
  // The folders that lead to an attached one exist, whatever the root holds.
  if (IsBelow(attached_, path) && !(entry && entry->type == Entry::Type::kFolder)) {
    entry = Entry{.type = Entry::Type::kFolder, .mode = 0755};
  }
  if (entry) entry->path = path;
  return entry;
}

Result<Entry> Root::Resolve(std::string_view path, bool follow_last) const {
  if (Contains(path, kNul)) return BadInput("a path holds a NUL byte");
  std::vector<std::string> pending;
  PushComponents(path, pending);
  Result<Entry> current = Step("/");
  Entry last_link;
  bool left_root = false;
  for (int links = 0; current && !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (current->type != Entry::Type::kFolder) return BadInput("{} is not a folder", current->path);
    const std::string folder = current->path;
    left_root |= name == ".." && folder == "/";
    current = Step(name == ".." ? DirName(folder) : JoinPath(folder, name));
    if (!current || current->type != Entry::Type::kLink || (pending.empty() && !follow_last))
      continue;
    if (++links > kMaxLinks) return BadInput("{} is a loop of symbolic links", path);
    // A link to a folder on the way, such as /lib, is not what a missing file should be blamed on.
    if (pending.empty() && last_link.path.empty()) last_link = *current;
    PushComponents(current->link, pending);
    current = Step(current->link.starts_with('/') ? "/" : folder);
  }
  if (current) return current;
  if (current.error().kind == ErrorKind::kFailed)
    return Failed("{}: {}", path, current.error().message);
  if (last_link.path.empty()) return BadInput("{} does not exist", path);
  return BadInput("{} is a link to {}, which {}", last_link.path, last_link.link,
                  is_host() || is_unseen() ? "does not exist"
                  : left_root              ? "leaves the root"
                                           : "does not exist inside the root");
}

bool Root::IsFile(std::string_view path) const {
  const Result<Entry> entry = Stat(path);
  return entry && entry->type == Entry::Type::kFile;
}

Result<std::vector<std::string>> Root::List(std::string_view folder) const {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(HostPath(HK_TRY(Stat(folder)).path), error), end;
       !error && it != end; it.increment(error)) {
    names.push_back(it->path().filename());
  }
  if (error) return Failed("cannot list {}: {}", folder, error.message());
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> Root::Glob(std::string_view pattern) const {
  std::vector<std::string> matches = {"/"};
  for (const std::string_view component : Split(pattern, '/')) {
    std::vector<std::string> next;
    for (const std::string& folder : matches) {
      if (component.find_first_of("*?[") == std::string_view::npos) {
        next.push_back(JoinPath(folder, component));
        continue;
      }
      for (const std::string& name : List(folder).value_or(std::vector<std::string>())) {
        if (next.size() < kMaxGlobMatches && native::MatchesPattern(name, std::string(component))) {
          next.push_back(JoinPath(folder, name));
        }
      }
    }
    matches = std::move(next);
  }
  std::erase_if(matches, [&](const std::string& path) { return !Exists(path); });
  return matches;
}

Result<Mapping> Root::Map(std::string_view path) const {
  const Entry entry = HK_TRY(Stat(path));
  // Even opening a device node or a FIFO can have an effect.
  if (entry.type != Entry::Type::kFile) return BadInput("{} is not a regular file", path);
  return Within(path, native::Map(HostPath(entry.path)));
}

std::optional<std::string> Root::ReadBytes(std::string_view path) const {
  const Result<Entry> entry = Stat(path);
  if (!entry || entry->type != Entry::Type::kFile) return std::nullopt;
  const auto bytes = ReadFile(HostPath(entry->path), kMaxTextBytes);
  if (!bytes) return std::nullopt;
  return std::string(bytes->begin(), bytes->end());
}

std::string Root::ReadText(std::string_view path) const {
  return std::string(Trim(CString(DecodeText(ReadBytes(path).value_or("")))));
}

std::string Root::ReadAcl(const Entry& entry) const {
  return native::ReadAcl(HostPath(entry.path));
}

}  // namespace hexkiln::doctor
