#include "support/folders.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace hexkiln::test {

namespace fs = std::filesystem;

fs::path SourceDir() { return HEXKILN_SOURCE_DIR; }
fs::path BuildDir() { return HEXKILN_BUILD_DIR; }

std::optional<fs::path> FindSharedFile(std::string_view name) {
  const char* folder = std::getenv("HEXKILN_SHARED_DIR");
  fs::path path = (folder != nullptr ? folder : SourceDir().parent_path() / "shared") / name;
  if (!fs::exists(path)) return std::nullopt;
  return path;
}

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "hexkiln-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace hexkiln::test
