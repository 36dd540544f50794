#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/file.h"

namespace hexkiln {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  int get() const { return fd_; }

 private:
  int fd_;
};

std::string LastError() { return std::generic_category().message(errno); }

bool WriteAll(int fd, std::span<const uint8_t> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

Result<std::vector<uint8_t>> ReadFile(const std::filesystem::path& path, uint64_t max_bytes) {
  // O_NONBLOCK: opening a FIFO must not hang before it can be refused.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    return BadInput("cannot read {}: {}", path.string(), LastError());
  }
  if (!S_ISREG(status.st_mode)) return BadInput("{} is not a regular file", path.string());

  // Files of /proc and /sys misstate their size, so it is only a first guess.
  std::vector<uint8_t> bytes;
  uint64_t size = status.st_size;
  for (size_t filled = 0; size <= max_bytes; size = std::max<uint64_t>(size, filled)) {
    if (filled == bytes.size()) bytes.resize(std::max<size_t>({size + 1, 2 * filled, 4096}));
    const ssize_t count = read(file.get(), bytes.data() + filled, bytes.size() - filled);
    if (count < 0 && errno != EINTR) {
      return BadInput("cannot read {}: {}", path.string(), LastError());
    }
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
    if (count > 0) filled += count;
  }
  return BadInput("{} is larger than the limit of {} bytes", path.string(), max_bytes);
}

Status WriteFile(const std::filesystem::path& path, std::span<const uint8_t> bytes) {
  static std::atomic<unsigned> serial;
  const std::filesystem::path draft =
      path.parent_path() / fmt::format(".hexkiln-{}-{}.tmp", getpid(), serial++);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() >= 0 && WriteAll(file.get(), bytes) && fsync(file.get()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return {};
  }
  const std::string cause = LastError();
  if (file.get() >= 0) unlink(draft.c_str());
  return Failed("cannot write {}: {}", path.string(), cause);
}

Status WriteFile(const std::filesystem::path& path, std::string_view text) {
  return WriteFile(path, std::span(reinterpret_cast<const uint8_t*>(text.data()), text.size()));
}

}  // namespace hexkiln
