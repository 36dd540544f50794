#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "doctor/system/launch.h"
#include "doctor/system/root.h"

namespace hexkiln::doctor {
namespace {

Failure LastError() {
  const std::string cause = std::generic_category().message(errno);
  return errno == EACCES || errno == EPERM ? Failed("{}", cause) : BadInput("{}", cause);
}

}  // namespace

Result<Entry> native::StatLink(const std::filesystem::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return LastError();
  Entry entry{.mode = status.st_mode & 07777,
              .uid = status.st_uid,
              .gid = status.st_gid,
              .size = static_cast<uint64_t>(status.st_size)};
  if (S_ISREG(status.st_mode)) entry.type = Entry::Type::kFile;
  if (S_ISDIR(status.st_mode)) entry.type = Entry::Type::kFolder;
  if (S_ISLNK(status.st_mode)) {
    std::error_code error;
    entry.type = Entry::Type::kLink;
    entry.link = std::filesystem::read_symlink(path, error);
    if (error) return Failed("{}", error.message());
  }
  return entry;
}

Result<Mapping> native::Map(const std::filesystem::path& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (fd < 0) return LastError();
  struct stat status{};
  const size_t size = fstat(fd, &status) == 0 ? status.st_size : 0;
  void* address = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  const int error = errno;
  close(fd);
  if (address == MAP_FAILED) return Failed("{}", std::generic_category().message(error));
  if (address == nullptr) return Mapping();
  return Mapping{{static_cast<const char*>(address), size},
                 std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); })};
}

std::string native::ReadAcl(const std::filesystem::path& path) {
  std::string acl(4096, '\0');
  const ssize_t size = lgetxattr(path.c_str(), "system.posix_acl_access", acl.data(), acl.size());
  acl.resize(std::max<ssize_t>(size, 0));
  return acl;
}

bool native::MatchesPattern(const std::string& name, const std::string& pattern) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

Launch LaunchOfThisProcess() {
  std::error_code ignored;
  Launch launch{.source = "this shell",
                .user = User{geteuid(), {getegid()}, UserName(Root(), geteuid())},
                .is_our_user = true,
                .working_folder = std::filesystem::current_path(ignored)};
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(std::ssize(groups), groups.data()), 0));
  launch.user->groups.insert(launch.user->groups.end(), groups.begin(), groups.end());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      launch.environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return launch;
}

}  // namespace hexkiln::doctor
