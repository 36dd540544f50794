// The rules are those of ld.so(8), of musl's manual and of Bionic's linker. Sub-folders for CPU
// features (glibc-hwcaps) are left out: which apply depends on the CPU, and Arm has none.
#include "doctor/system/library_path.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace hexkiln::doctor {
namespace {

constexpr size_t kMaxFolders = 1024;  // in one list
constexpr size_t kMaxPathBytes = 4096;
constexpr int kMaxIncludeDepth = 16;

using Strings = std::vector<std::string>;

void ReadConfiguration(const Root& root, const std::string& path, int depth,
                       std::set<std::string>& seen, Strings& folders) {
  const Result<Entry> entry = root.Stat(path);
  if (!entry || depth > kMaxIncludeDepth || !seen.insert(entry->path).second) return;
  for (const std::string& whole_line : Fields(root.ReadText(path), "\n")) {
    const std::string_view line =
        Trim(std::string_view(whole_line).substr(0, whole_line.find('#')));
    const Strings words = Fields(line);
    if (line.starts_with('/') && folders.size() < kMaxFolders) {
      folders.emplace_back(line.substr(0, line.find_last_not_of('/') + 1));
    } else if (!words.empty() && words[0] == "include") {
      for (size_t i = 1; i < words.size(); ++i) {
        for (const std::string& included : root.Glob(JoinPath(DirName(path), words[i]))) {
          ReadConfiguration(root, included, depth + 1, seen, folders);
        }
      }
    }
  }
}

std::string Triplet(Machine machine) {
  return machine.Name() + (machine.Name() == "arm" ? "-linux-gnueabihf" : "-linux-gnu");
}

Strings DefaultFolders(const Root& root, Files& files, const System& system) {
  if (system.os == Os::kAndroid) {
    const std::string lib = system.machine.known() && !system.machine.is_64_bit ? "lib" : "lib64";
    return {"/system/" + lib, "/system/" + lib + "/bootstrap", "/odm/" + lib, "/vendor/" + lib,
            "/system/vendor/" + lib};
  }
  if (system.libc == Libc::kMusl) {
    const std::string file = fmt::format("/etc/ld-musl-{}.path", system.machine.Name());
    return Fields(root.Exists(file) ? root.ReadText(file) : "/lib:/usr/local/lib:/usr/lib", ":\n");
  }
  // Each distribution builds its own list into the loader.
  Strings built_in = Fields(Search(files.Open(system.interpreter).bytes(),
                                   R"(((?:/(?:usr/)?lib[\w/-]{0,40}/\x00){2,16}))"),
                            kNul);
  for (std::string& folder : built_in) folder.pop_back();
  if (!built_in.empty()) return built_in;
  const std::string triplet = Triplet(system.machine);
  return {"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib"};
}

void ReplaceToken(std::string& text, std::string_view token, std::string_view value) {
  for (const std::string& form : {fmt::format("${{{}}}", token), fmt::format("${}", token)}) {
    for (size_t at = 0;
         text.size() <= kMaxPathBytes && (at = text.find(form, at)) != std::string::npos;
         at += value.size()) {
      text.replace(at, form.size(), value);
    }
  }
}

}  // namespace

Result<LoaderCache> ParseLoaderCache(std::string_view bytes) {
  // Up to glibc 2.31 a table in an older format comes first.
  if (bytes.starts_with("ld.so-1.7.0")) {
    bytes = Slice(bytes, (16 + uint64_t{12} * Load<uint32_t>(bytes, 12) + 7) / 8 * 8);
  }
  constexpr uint64_t kHeaderBytes = 48, kEntryBytes = 24;
  const uint64_t count = Load<uint32_t>(bytes, 20);
  if (!bytes.starts_with("glibc-ld.so.cache1.1") ||
      !Holds(bytes, kHeaderBytes, count * kEntryBytes)) {
    return BadInput("the loader's cache is truncated, or in an unknown format");
  }
  LoaderCache cache;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string_view entry = bytes.substr(kHeaderBytes + i * kEntryBytes);
    const auto text = [&](int at) { return CString(Slice(bytes, Load<uint32_t>(entry, at), 512)); };
    const bool needs_cpu_feature = Load<uint64_t>(entry, 16) != 0;
    if (!needs_cpu_feature) cache.emplace(text(4), text(8));
  }
  return cache;
}

Strings ReadLoaderConfiguration(const Root& root) {
  Strings folders;
  std::set<std::string> seen;
  ReadConfiguration(root, "/etc/ld.so.conf", 0, seen, folders);
  return folders;
}

LibraryPath::LibraryPath(const Root& root, Files& files, const System& system, const Launch& launch)
    : root_(root),
      system_(system),
      launch_(launch),
      defaults_(DefaultFolders(root, files, system)) {
  if (system.os == Os::kAndroid || system.libc == Libc::kMusl) return;
  configured_ = ReadLoaderConfiguration(root);
  // The loader reads only the cache. An image without one gets it when it first boots.
  const std::optional<std::string> bytes = root.ReadBytes("/etc/ld.so.cache");
  if (bytes || root.is_host())
    cache_ = ParseLoaderCache(bytes.value_or("")).value_or(LoaderCache());
}

Strings LibraryPath::Expand(std::string_view list, std::string_view separators,
                            const Located& owner) const {
  Strings folders;
  for (size_t at = 0, end = 0; !list.empty() && at <= list.size() && folders.size() < kMaxFolders;
       at = end + 1) {
    end = std::min(list.find_first_of(separators, at), list.size());
    std::string folder(list.substr(at, end - at));
    if (owner) {
      // The kernel resolves the links to a program; a library keeps the name it was found by.
      const bool is_program = owner.file->elf->is_program;
      ReplaceToken(folder, "ORIGIN", DirName(is_program ? owner.file->entry.path : owner.path));
    }
    ReplaceToken(folder, "PLATFORM", system_.machine.Name());
    ReplaceToken(folder, "LIB", defaults_.empty() ? "lib" : Slice(defaults_.front(), 1));
    if (folder.starts_with('/') || !launch_.working_folder.empty()) {
      folders.push_back(JoinPath(launch_.working_folder, folder));
    }
  }
  return folders;
}

std::vector<LibraryPath::Candidate> LibraryPath::Candidates(
    std::string_view name, const std::vector<Located>& askers) const {
  std::vector<Candidate> candidates;
  const auto add = [&](const Strings& folders, std::string_view via, bool is_default = false) {
    for (const std::string& folder : folders)
      candidates.push_back({JoinPath(folder, name), via, is_default});
  };
  const Located asker = askers.empty() ? Located() : askers.front();
  if (Contains(name, "/")) {
    for (std::string& path : Expand(name, "", asker))
      candidates.push_back({std::move(path), "its path"});
    return candidates;
  }
  const bool is_musl = system_.libc == Libc::kMusl;
  const bool is_android = system_.os == Os::kAndroid;
  const std::string_view runpath = asker ? asker.file->elf->runpath : "";

  if (!is_musl && !is_android && runpath.empty()) {
    for (const Located& owner : askers) {
      if (owner.file->elf->runpath.empty())
        add(Expand(owner.file->elf->rpath, ":", owner), "RPATH");
    }
  }
  if (const std::string* variable = launch_.Variable("LD_LIBRARY_PATH")) {
    const bool has_program = asker && askers.back().file->elf->is_program;
    add(Expand(*variable, is_musl || is_android ? ":" : ":;",
               has_program ? askers.back() : Located()),
        "LD_LIBRARY_PATH");
  }
  if (is_musl) {  // which treats the two tags alike, and passes both down
    for (const Located& owner : askers) {
      const Elf& elf = *owner.file->elf;
      add(Expand(elf.runpath.empty() ? elf.rpath : elf.runpath, ":", owner), "RUNPATH");
    }
  } else {
    add(Expand(runpath, ":", asker), "RUNPATH");
  }
  // An app, which has no program of its own, finds what its package holds.
  if (is_android && asker && !askers.back().file->elf->is_program) {
    add({askers.back().folder()}, "the app's folder");
  }
  if (asker && asker.file->elf->skips_default_folders) return candidates;

  if (cache_) {
    for (auto [entry, end] = cache_->equal_range(name); entry != end; ++entry) {
      candidates.push_back({entry->second, "ld.so.cache", true});
    }
  } else {
    add(configured_, "ld.so.conf", true);
  }
  add(defaults_, "the system's folders", true);
  return candidates;
}

Strings LibraryPath::FoldersOfVariable() const {
  const std::string* variable = launch_.Variable("LD_LIBRARY_PATH");
  return variable != nullptr ? Expand(*variable, ":;", {}) : Strings();
}

Strings LibraryPath::Preloads() const {
  const std::string* variable = launch_.Variable("LD_PRELOAD");
  return Fields((variable ? *variable : "") + " " + root_.ReadText("/etc/ld.so.preload"), " :\t\n");
}

std::string LibraryPath::FindUncached(std::string_view name) const {
  for (const std::string& folder : configured_) {
    if (cache_ && !cache_->contains(name) && root_.IsFile(JoinPath(folder, name)))
      return JoinPath(folder, name);
  }
  return "";
}

}  // namespace hexkiln::doctor
