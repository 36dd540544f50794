// Who runs the application, and what that user may open.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/system/root.h"

namespace hexkiln::doctor {

struct User {
  uint32_t uid = 0;
  std::vector<uint32_t> groups;
  std::string name;
  std::string home;
};

// By name or number, from the target's /etc/passwd and /etc/group.
std::optional<User> FindUser(const Root& root, std::string_view name);
std::optional<uint32_t> FindGroup(const Root& root, std::string_view name);

// The number, if it has no name.
std::string UserName(const Root& root, uint32_t uid);
std::string GroupName(const Root& root, uint32_t gid);

enum class Access : uint8_t { kRead = 4, kExecute = 1 };

// By the mode bits and the POSIX ACL, as acl(5) describes.
bool Permits(const Entry& entry, std::string_view acl, const User& user, Access access);

// Why the user cannot open a file or search a folder on the way to it. Empty if nothing is amiss.
std::string WhyDenied(const Root& root, const Entry& entry, const User& user, Access access);

// "mode 0640, owner root, group fastrpc"
std::string DescribeOwnership(const Root& root, const Entry& entry);

}  // namespace hexkiln::doctor
