#include "doctor/system/user.h"

#include <algorithm>

#include "base/text.h"
#include "doctor/formats/bytes.h"

namespace hexkiln::doctor {
namespace {

// A line of /etc/passwd or /etc/group. Both start with name, password and number.
using Row = std::vector<std::string>;

std::vector<Row> ReadRows(const Root& root, std::string_view path) {
  std::vector<Row> rows;
  for (const std::string& line : Fields(root.ReadText(path), "\n")) {
    const std::vector<std::string_view> fields = Split(line, ':');
    if (fields.size() >= 3 && ParseNumber(fields[2]))
      rows.emplace_back(fields.begin(), fields.end()).resize(7);
  }
  return rows;
}

std::optional<Row> FindRow(const Root& root, std::string_view path, std::string_view name) {
  for (Row& row : ReadRows(root, path)) {
    if (row[0] == name || row[2] == name) return std::move(row);
  }
  return std::nullopt;
}

std::string NameOf(const Root& root, std::string_view path, uint32_t id) {
  const std::optional<Row> row = FindRow(root, path, std::to_string(id));
  return row ? row->front() : id == 0 ? "root" : std::to_string(id);
}

}  // namespace

std::optional<User> FindUser(const Root& root, std::string_view name) {
  const std::optional<Row> row = FindRow(root, "/etc/passwd", name);
  if (!row) {
    const std::optional<uint32_t> uid = name == "root" ? 0 : ParseNumber(name);
    if (!uid) return std::nullopt;
    return User{.uid = *uid, .name = UserName(root, *uid), .home = *uid == 0 ? "/root" : "/"};
  }
  User user{static_cast<uint32_t>(*ParseNumber((*row)[2])), {}, (*row)[0], (*row)[5]};
  if (const auto gid = ParseNumber((*row)[3])) user.groups.push_back(*gid);
  for (const Row& group : ReadRows(root, "/etc/group")) {
    if (std::ranges::count(Fields(group[3], ","), user.name) > 0) {
      user.groups.push_back(*ParseNumber(group[2]));
    }
  }
  return user;
}

std::optional<uint32_t> FindGroup(const Root& root, std::string_view name) {
  const std::optional<Row> row = FindRow(root, "/etc/group", name);
  return ParseNumber(row ? (*row)[2] : name);
}

std::string UserName(const Root& root, uint32_t uid) { return NameOf(root, "/etc/passwd", uid); }
std::string GroupName(const Root& root, uint32_t gid) { return NameOf(root, "/etc/group", gid); }

bool Permits(const Entry& entry, std::string_view acl, const User& user, Access access) {
  const auto grants = [&](uint32_t bits) { return (bits & static_cast<uint32_t>(access)) != 0; };
  if (user.uid == 0) {
    return access == Access::kRead || entry.type == Entry::Type::kFolder ||
           (entry.mode & 0111) != 0;
  }
  if (user.uid == entry.uid) return grants(entry.mode >> 6);

  // With an ACL, the mode's group bits are its mask. The layout is that of linux/posix_acl_xattr.h.
  constexpr uint16_t kNamedUser = 2, kOwningGroup = 4, kNamedGroup = 8;
  const uint32_t mask = entry.mode >> 3;
  const auto is_member = [&](uint32_t gid) { return std::ranges::count(user.groups, gid) > 0; };
  if (acl.empty()) return grants(is_member(entry.gid) ? mask : entry.mode);
  std::optional<uint32_t> group_bits;
  for (size_t at = 4; at + 8 <= acl.size(); at += 8) {
    const auto tag = Load<uint16_t>(acl, at);
    const auto bits = Load<uint16_t>(acl, at + 2);
    const auto id = Load<uint32_t>(acl, at + 4);
    if (tag == kNamedUser && id == user.uid) return grants(bits & mask);
    if ((tag == kOwningGroup && is_member(entry.gid)) || (tag == kNamedGroup && is_member(id))) {
      group_bits = group_bits.value_or(0) | bits;
    }
  }
  return grants(group_bits ? *group_bits & mask : entry.mode);
}

std::string WhyDenied(const Root& root, const Entry& entry, const User& user, Access access) {
  const auto refusal = [&](const Entry& refused, std::string_view verb) {
    return fmt::format("user {} cannot {} {} ({})", user.name, verb, refused.path,
                       DescribeOwnership(root, refused));
  };
  for (std::string path = DirName(entry.path); path != "/"; path = DirName(path)) {
    const Result<Entry> folder = root.Stat(path);
    if (folder && !Permits(*folder, root.ReadAcl(*folder), user, Access::kExecute)) {
      return refusal(*folder, "enter");
    }
  }
  if (Permits(entry, root.ReadAcl(entry), user, access)) return "";
  return refusal(entry, access == Access::kRead ? "read" : "execute");
}

std::string DescribeOwnership(const Root& root, const Entry& entry) {
  return fmt::format("mode {:04o}, owner {}, group {}", entry.mode, UserName(root, entry.uid),
                     GroupName(root, entry.gid));
}

}  // namespace hexkiln::doctor
