// Works out what the dynamic loader would load into a process, and what would stop it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "doctor/system/library_path.h"

namespace hexkiln::doctor {

// Whether code linked to one C library can be loaded by the target's.
bool FitsLibc(const Elf& elf, const System& system);

// A copy is another process with the same libraries loaded.
class Loader {
 public:
  static constexpr int kNobody = -1;
  static constexpr std::string_view kViaMaps = "the process's maps";

  struct Object : Located {
    int asker = kNobody;  // its index
    std::string_view via;
  };

  struct Lookup {
    Located found;  // the loader stops at this, even if it turns out to be unusable
    std::string_view via;
    bool is_default = false;
    std::vector<std::string> folders;  // that were tried
    std::vector<Located> foreign;      // passed over: for another machine
    std::vector<std::string> notes;    // on broken links and closed folders
    bool is_certain = true;            // false if a folder was closed to us
  };

  struct Problem {
    enum class Kind : uint8_t { kMissing, kUnusable, kVersion, kSymbol };
    Kind kind;
    Located needer;
    std::string_view name;  // of the library, version or symbol
    Lookup lookup;
  };

  Loader(const Root& root, Files& files, const System& system, const Launch& launch,
         const LibraryPath& path)
      : root_(&root), files_(&files), system_(&system), launch_(&launch), path_(&path) {}

  // Looks for a library as `asker` would, without loading it.
  Lookup Find(std::string_view name, int asker) const;

  // Loads a usable file with all that it needs, and returns its index. Programs go first.
  int Load(const Located& file, int asker, std::string_view via, std::vector<Problem>& problems);

  bool IsUsable(const File& file) const;
  int IndexOf(const File* file) const;
  const std::vector<Object>& objects() const { return objects_; }

 private:
  std::vector<Located> Askers(int asker) const;
  Lookup FindLoaded(std::string_view name) const;
  int Add(const Located& file, int asker, std::string_view via);
  void CheckVersions(const Object& object, std::vector<Problem>& problems) const;
  void CheckSymbols(const Object& object, std::vector<Problem>& problems) const;

  const Root* root_;
  Files* files_;
  const System* system_;
  const Launch* launch_;
  const LibraryPath* path_;
  std::vector<Object> objects_;
  std::map<std::string, int, std::less<>> names_;  // sonames, and names that were asked for
  std::set<std::string_view> missing_;             // libraries that were needed, but did not load
};

}  // namespace hexkiln::doctor
