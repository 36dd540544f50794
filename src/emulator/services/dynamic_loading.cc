// dlopen and its relatives. A handle is the library's load address.
#include <algorithm>
#include <map>

#include "emulator/services/imports.h"
#include "emulator/services/log.h"
#include "emulator/services/service.h"

namespace hexkiln::emulator {
namespace {

struct DynamicLoading {
  explicit DynamicLoading(Machine&) {}

  std::string error;  // until dlerror takes it
  Address error_text = 0;
  std::map<std::string, size_t> image_hashes;  // of what dlopenbuf last loaded under each name
};

uint32_t FailWith(Thread& thread, std::string error) {
  PartOf<Log>(thread).Note(error);
  PartOf<DynamicLoading>(thread).error = std::move(error);
  return 0;
}

void ReturnHandle(Thread& thread, const Result<Library*>& opened) {
  if (!opened) return thread.SetResult(FailWith(thread, opened.error().message));
  StartLibrary(thread, **opened);
}

void Open(Thread& thread, Address name) {
  ReturnHandle(thread, OpenLibrary(thread, ReadText(thread, name)));
}

void OpenBuffer(Thread& thread, Address name_text, Address image, int32_t bytes) {
  const std::string name = ReadText(thread, name_text);
  if (bytes <= 0) return ReturnHandle(thread, BadInput("{}: the image is empty", name));
  const std::span<const uint8_t> file = thread.Read(image, bytes);
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(file.data()), file.size()});

  Libraries& libraries = PartOf<Libraries>(thread);
  auto& hashes = PartOf<DynamicLoading>(thread).image_hashes;
  std::erase_if(hashes, [&](const auto& entry) { return !libraries.Named(entry.first); });
  if (Library* loaded = libraries.Named(name)) {
    if (hashes[name] != hash) {
      thread.Hazard("library-name",
                    fmt::format("dlopenbuf of another image named {}, which is still loaded; a "
                                "loader may return the old code",
                                name));
    }
    ++loaded->references;
    return ReturnHandle(thread, loaded);
  }
  hashes[name] = hash;
  ReturnHandle(thread, LoadLibrary(thread, name, file));
}

Library& LibraryOf(Thread& thread, uint32_t handle) {
  Library* library = PartOf<Libraries>(thread).At(handle);
  if (library == nullptr) {
    thread.Fault("bad-handle", fmt::format("{:#x} is not the handle of an open library", handle));
  }
  return *library;
}

Address Symbol(Thread& thread, uint32_t handle, Address name_text) {
  const std::string name = ReadText(thread, name_text);
  // RTLD_SELF, _DEFAULT and _NEXT, which Halide's Hexagon runtime found unreliable on devices.
  if (handle >= static_cast<uint32_t>(-3)) {
    return FailWith(thread, fmt::format("{}: dlsym needs the handle of a library", name));
  }
  const Library& library = LibraryOf(thread, handle);
  if (const std::optional<uint32_t> address = library.Find(name)) return *address;
  return FailWith(thread, fmt::format("{} does not export {}", library.name, name));
}

void Close(Thread& thread, uint32_t handle) { CloseLibrary(thread, LibraryOf(thread, handle)); }

Address TakeError(Thread& thread) {
  DynamicLoading& state = PartOf<DynamicLoading>(thread);
  if (state.error.empty()) return 0;
  if (state.error_text == 0) {
    state.error_text =
        thread.machine().memory().Map({.name = "dlerror's text", .bytes = kPageBytes}).value_or(0);
  }
  WriteText(thread, state.error_text, kPageBytes, std::exchange(state.error, ""));
  return state.error_text;
}

constexpr Service kServices[] = {
    {"dlopen", Bound<Open>},   {"dlopenbuf", Bound<OpenBuffer>}, {"dlsym", Bound<Symbol>},
    {"dlclose", Bound<Close>}, {"dlerror", Bound<TakeError>},
};

}  // namespace

std::span<const Service> LibraryServices() { return kServices; }

}  // namespace hexkiln::emulator
