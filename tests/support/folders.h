#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace hexkiln::test {

std::filesystem::path SourceDir();
std::filesystem::path BuildDir();

// A file of outside evidence, which is not part of the project: below $HEXKILN_SHARED_DIR, else
// below ../shared beside the checkout. Empty if it is not there.
std::optional<std::filesystem::path> FindSharedFile(std::string_view name);

// A fresh folder, removed with its contents.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace hexkiln::test

// The path of a shared file; skips the test if it is absent.
#define SHARED_FILE_OR_SKIP(name)                                                     \
  ({                                                                                  \
    auto hk_path = ::hexkiln::test::FindSharedFile(name);                             \
    if (!hk_path) GTEST_SKIP() << "needs " << (name) << " below $HEXKILN_SHARED_DIR"; \
    *hk_path;                                                                         \
  })
