// A target's file system. Every path is the target's own: links are resolved here, one step at a
// time, so that none leads to a file of the host.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::doctor {

std::string_view BaseName(std::string_view path);
std::string DirName(std::string_view path);
std::string JoinPath(std::string_view folder, std::string_view path);  // `path`, if it is absolute
bool IsBelow(std::string_view path, std::string_view folder);          // or equal

struct Entry {
  enum class Type : uint8_t { kFile, kFolder, kLink, kSpecial };

  std::string path;  // with links resolved
  Type type = Type::kSpecial;
  uint32_t mode = 0;  // the permission bits
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t size = 0;
  std::string link;  // where a link points
};

// A file's contents, which stay in place for as long as a copy of this lives.
struct Mapping {
  std::string_view bytes;
  std::shared_ptr<void> owner;
};

// Errors are kBadInput where the target is at fault, and kFailed where we may not look.
class Root {
 public:
  explicit Root(std::filesystem::path base = "/") : base_(std::move(base)) {}

  // Of a target that is elsewhere: the host's files, without the folders of the host's own system.
  static Root Unseen() { return Root(""); }

  bool is_unseen() const { return base_.empty(); }
  bool is_host() const { return base_ == "/"; }

  // The target's name for a host path that lies inside the root.
  std::optional<std::string> FromHost(const std::filesystem::path& host_path) const;

  // The same for a folder. One outside the root appears in the target under its host path.
  Result<std::string> Attach(const std::filesystem::path& host_folder);

  Result<Entry> Stat(std::string_view path) const { return Resolve(path, true); }
  Result<Entry> StatLink(std::string_view path) const { return Resolve(path, false); }
  bool Exists(std::string_view path) const { return Stat(path).has_value(); }
  bool IsFile(std::string_view path) const;

  Result<std::vector<std::string>> List(std::string_view folder) const;  // sorted names
  std::vector<std::string> Glob(std::string_view pattern) const;         // sorted paths

  Result<Mapping> Map(std::string_view path) const;
  std::optional<std::string> ReadBytes(std::string_view path) const;  // also below /proc and /sys
  std::string ReadText(std::string_view path) const;  // decoded and trimmed; empty if unreadable
  std::string ReadAcl(const Entry& entry) const;      // the raw attribute; empty if there is none

  // Where a resolved path is on the host.
  std::filesystem::path HostPath(std::string_view resolved) const;

 private:
  Result<Entry> Resolve(std::string_view path, bool follow_last) const;
  Result<Entry> Step(const std::string& path) const;

  std::filesystem::path base_;
  std::string attached_;
};

// What Root needs of the host's operating system.
namespace native {
Result<Entry> StatLink(const std::filesystem::path& path);
Result<Mapping> Map(const std::filesystem::path& path);
std::string ReadAcl(const std::filesystem::path& path);
bool MatchesPattern(const std::string& name, const std::string& pattern);
}  // namespace native

}  // namespace hexkiln::doctor
