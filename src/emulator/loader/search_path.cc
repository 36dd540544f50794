#include "emulator/loader/search_path.h"

#include <cstdlib>
#include <string>

#include "base/file.h"
#include "base/text.h"
#include "emulator/loader/shared_object.h"

namespace hexkiln::emulator {
namespace {

// Its empty elements stand for the working directory.
constexpr std::string_view kDefaultPath = ";/usr/lib/rfsa/adsp;/usr/lib/dsp;";

std::string SearchPath() {
  // The second variable counts only if the first is unset.
  const char* path = std::getenv("DSP_LIBRARY_PATH");
  if (path == nullptr) path = std::getenv("ADSP_LIBRARY_PATH");
  return fmt::format("{}{}", path == nullptr ? "" : path, kDefaultPath);
}

std::vector<std::filesystem::path> Candidates(std::string_view name) {
  const std::string search_path = SearchPath();
  std::vector<std::filesystem::path> candidates;
  for (const std::string_view folder : Split(search_path, ';')) {
    if (folder.empty()) {
      candidates.emplace_back(name);
    } else {
      candidates.emplace_back(fmt::format("{}/cdsp/{}", folder, name));
      candidates.emplace_back(fmt::format("{}/{}", folder, name));
    }
  }
  return candidates;
}

}  // namespace

Result<std::vector<uint8_t>> ReadDspLibrary(std::string_view name) {
  std::optional<Error> unreadable;
  for (const std::filesystem::path& path : Candidates(name)) {
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) continue;
    Result<std::vector<uint8_t>> file = ReadFile(path, kMaxLibraryBytes);
    if (file) return file;
    if (!unreadable) unreadable = file.error();
  }
  if (unreadable) return Failure(*unreadable);
  return BadInput("not found on the DSP search path '{}' (DSP_LIBRARY_PATH, separated by ';')",
                  SearchPath());
}

}  // namespace hexkiln::emulator
