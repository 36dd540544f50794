// Where a target's dynamic loader looks for a library.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "doctor/system/launch.h"
#include "doctor/system/system.h"

namespace hexkiln::doctor {

// The paths of each name, best first.
using LoaderCache = std::multimap<std::string, std::string, std::less<>>;

// Reads /etc/ld.so.cache.
Result<LoaderCache> ParseLoaderCache(std::string_view bytes);

// The folders of /etc/ld.so.conf and of the files it includes.
std::vector<std::string> ReadLoaderConfiguration(const Root& root);

class LibraryPath {
 public:
  struct Candidate {
    std::string path;
    std::string_view via;     // "LD_LIBRARY_PATH"
    bool is_default = false;  // the system's choice rather than the application's
  };

  LibraryPath(const Root& root, Files& files, const System& system, const Launch& launch);

  // In the order they are tried. `askers` are the file that needs the library, the one that loaded
  // that, and so on up to the program.
  std::vector<Candidate> Candidates(std::string_view name,
                                    const std::vector<Located>& askers) const;

  std::vector<std::string> FoldersOfVariable() const;
  std::vector<std::string> Preloads() const;

  // Where ldconfig would find the library, if the cache is too old to list it. Else empty.
  std::string FindUncached(std::string_view name) const;

 private:
  std::vector<std::string> Expand(std::string_view list, std::string_view separators,
                                  const Located& owner) const;

  const Root& root_;
  const System& system_;
  const Launch& launch_;
  std::optional<LoaderCache> cache_;
  std::vector<std::string> configured_;
  std::vector<std::string> defaults_;
};

}  // namespace hexkiln::doctor
