#include "doctor/system/loader.h"

#include <algorithm>

namespace hexkiln::doctor {
namespace {

constexpr size_t kMaxProblems = 1000;  // of one load; more would add only time

// musl is all of these in one file, which is also the loader.
bool IsPartOfMusl(std::string_view name) {
  return !Search(name, R"(^(lib(?:c|pthread|rt|m|dl|util|xnet)\.))").empty();
}

// While only these are out of sight, a symbol without a version cannot be one of theirs.
bool HasOnlyVersionedSymbols(std::string_view name) {
  return !Search(name, R"(^(ld-linux|lib(?:c|m|dl|rt|pthread|stdc\+\+|gcc_s|atomic)\.so\.))")
              .empty();
}

}  // namespace

bool FitsLibc(const Elf& elf, const System& system) {
  const Libc libc = system.os == Os::kAndroid ? Libc::kBionic : system.libc;
  if (libc == Libc::kUnknown) return true;
  if (elf.LinkedLibc() != Libc::kUnknown) return elf.LinkedLibc() == libc;
  return libc != Libc::kGlibc || std::ranges::count(elf.needed, "libc.so") == 0;
}

bool Loader::IsUsable(const File& file) const {
  return file.elf && file.elf->machine == system_->machine && FitsLibc(*file.elf, *system_);
}

int Loader::IndexOf(const File* file) const {
  const auto found = std::ranges::find(objects_, file, &Object::file);
  return found == objects_.end() ? kNobody : static_cast<int>(found - objects_.begin());
}

std::vector<Located> Loader::Askers(int asker) const {
  std::vector<Located> askers;
  for (; asker != kNobody; asker = objects_[asker].asker) askers.push_back(objects_[asker]);
  return askers;
}

Loader::Lookup Loader::FindLoaded(std::string_view name) const {
  if (const auto known = names_.find(name); known != names_.end()) {
    return {.found = objects_[known->second], .via = objects_[known->second].via};
  }
  if (system_->libc == Libc::kMusl && IsPartOfMusl(name)) {
    return {.found = files_->Locate(system_->interpreter), .via = "the loader", .is_default = true};
  }
  // A running process has already made its choice.
  for (const Launch::MappedFile& mapped : launch_->mapped) {
    if (mapped.deleted || !IsLibraryName(mapped.path)) continue;
    const Located file = files_->Locate(mapped.path);
    if (file.file->elf && (file.name() == name || file.file->elf->soname == name)) {
      return {.found = file, .via = kViaMaps};
    }
  }
  return {};
}

Loader::Lookup Loader::Find(std::string_view name, int asker) const {
  Lookup lookup = FindLoaded(name);
  if (lookup.found) return lookup;
  for (const LibraryPath::Candidate& candidate : path_->Candidates(name, Askers(asker))) {
    const std::string folder =
        candidate.is_default ? "the system's folders" : DirName(candidate.path);
    if (std::ranges::count(lookup.folders, folder) == 0) lookup.folders.push_back(folder);

    const Located file = files_->Locate(candidate.path);
    const std::string denied =
        file.file->exists() && launch_->user
            ? WhyDenied(*root_, file.file->entry, *launch_->user, Access::kRead)
            : "";
    if (!denied.empty()) {
      lookup.notes.push_back(denied);
    } else if (file.file->hidden()) {
      lookup.notes.push_back(file.file->error->message);
      lookup.is_certain = launch_->is_our_user;
    } else if (!file.file->exists()) {
      if (root_->StatLink(candidate.path)) lookup.notes.push_back(file.file->error->message);
    } else if (file.file->elf && file.file->elf->machine != system_->machine) {
      lookup.foreign.push_back(file);
    } else {
      lookup.found = file;
      lookup.via = candidate.via;
      lookup.is_default = candidate.is_default;
      break;
    }
  }
  return lookup;
}

int Loader::Add(const Located& file, int asker, std::string_view via) {
  if (const int index = IndexOf(file.file); index != kNobody) return index;
  const int index = static_cast<int>(objects_.size());
  objects_.push_back({file, asker, via});
  if (!file.file->elf->soname.empty()) names_.emplace(file.file->elf->soname, index);
  return index;
}

int Loader::Load(const Located& file, int asker, std::string_view via,
                 std::vector<Problem>& problems) {
  const size_t first = objects_.size();
  const int index = Add(file, asker, via);
  if (first == 0) {
    // The loader is a library too, and the first to be there.
    const std::string_view own = file.file->elf->interpreter;
    const Located interpreter =
        files_->Locate(file.file->elf->is_program ? std::string(own) : system_->interpreter);
    if (IsUsable(*interpreter.file)) Add(interpreter, kNobody, "the interpreter");
    for (const std::string& name : path_->Preloads()) {
      const Located preload = Find(name, index).found;
      if (preload && IsUsable(*preload.file)) Add(preload, index, "LD_PRELOAD");
    }
  }
  // Breadth first, since that decides whose RUNPATH finds a library that two of them need.
  for (size_t i = first; i < objects_.size(); ++i) {
    const Located needer = objects_[i];
    for (const std::string_view name : needer.file->elf->needed) {
      if (problems.size() >= kMaxProblems) break;
      Lookup lookup = Find(name, i);
      if (lookup.found && IsUsable(*lookup.found.file)) {
        names_.emplace(name, Add(lookup.found, i, lookup.via));
        continue;
      }
      const auto kind = lookup.found ? Problem::Kind::kUnusable : Problem::Kind::kMissing;
      problems.push_back({kind, needer, name, std::move(lookup)});
      missing_.insert(name);
    }
  }
  const size_t earlier = problems.size();
  for (size_t i = first; i < objects_.size(); ++i) CheckVersions(objects_[i], problems);
  // Otherwise the symbols that are missing are only a consequence.
  if (problems.size() == earlier && std::ranges::all_of(missing_, HasOnlyVersionedSymbols)) {
    for (size_t i = first; i < objects_.size(); ++i) CheckSymbols(objects_[i], problems);
  }
  return index;
}

void Loader::CheckVersions(const Object& object, std::vector<Problem>& problems) const {
  if (system_->libc == Libc::kMusl) return;  // which ignores them
  for (const Elf::VersionNeed& need : object.file->elf->version_needs) {
    const auto known = names_.find(need.library);
    if (known == names_.end() || problems.size() >= kMaxProblems) continue;
    const Object& provider = objects_[known->second];
    const std::vector<std::string_view>& offered = provider.file->elf->versions;
    // A library that has no versions at all gets only a warning from the loader.
    if (!offered.empty() && std::ranges::count(offered, need.version) == 0) {
      problems.push_back({Problem::Kind::kVersion, object, need.version, {provider, provider.via}});
    }
  }
}

void Loader::CheckSymbols(const Object& object, std::vector<Problem>& problems) const {
  for (const Elf::Symbol& symbol : object.file->elf->imports) {
    if (!missing_.empty() && !symbol.version.empty()) continue;
    const std::string_view version = system_->libc == Libc::kMusl ? "" : symbol.version;
    const auto offers = [&](const Object& other) {
      return other.file->elf->Exports(symbol.name, version);
    };
    if (problems.size() < kMaxProblems && std::ranges::none_of(objects_, offers)) {
      problems.push_back({Problem::Kind::kSymbol, object, symbol.name});
    }
  }
}

}  // namespace hexkiln::doctor
