#include "fastrpc/host_library.h"

#include <fmt/ranges.h>

#include <map>
#include <mutex>

#include "fastrpc/paths.h"
#include "fastrpc/system.h"

namespace hexkiln::fastrpc {
namespace {

Result<HostLibrary> Bind(const SharedLibrary& module, bool emulated) {
  std::vector<const char*> missing;
  const auto bind = [&]<class Function>(Function*& slot, const char* name) {
    slot = module.Find<Function>(name);
    if (slot == nullptr) missing.push_back(name);
  };
  HostLibrary library{module};
  bind(library.open, "remote_handle64_open");
  bind(library.invoke, "remote_handle64_invoke");
  bind(library.close, "remote_handle64_close");
  bind(library.handle64_control, "remote_handle64_control");
  bind(library.handle_control, "remote_handle_control");
  bind(library.session_control, "remote_session_control");
  bind(library.alloc, "rpcmem_alloc");
  bind(library.free, "rpcmem_free");
  bind(library.to_fd, "rpcmem_to_fd");
  bind(library.map, "fastrpc_mmap");
  bind(library.unmap, "fastrpc_munmap");
  if (emulated) {
    HostLibrary::EmulatorCalls& calls = library.emulator.emplace(HostLibrary::EmulatorCalls{});
    bind(calls.soc, "hexkiln_emulator_soc");
    bind(calls.create_session, "hexkiln_emulator_create_session");
    bind(calls.destroy_session, "hexkiln_emulator_destroy_session");
    bind(calls.last_error, "hexkiln_emulator_last_error");
    bind(calls.now_us, "hexkiln_emulator_now_us");
    bind(calls.sync_buffer, "hexkiln_emulator_sync_buffer");
  }
  if (!missing.empty()) return Failed("libcdsprpc lacks {}", fmt::join(missing, ", "));
  return library;
}

Result<HostLibrary> LoadEmulator() {
  const std::string path = HK_TRY(EmulatorLibraryPath()).string();
  return Bind(HK_TRY(SharedLibrary::Open(path)), /*emulated=*/true);
}

Result<HostLibrary> LoadSystem() {
  const Result<SharedLibrary> module = OpenSystemLibrary();
  // The emulator answers to the same name once it is loaded, or when it is on LD_LIBRARY_PATH.
  if (module && module->Find<void>("hexkiln_emulator_soc") == nullptr) {
    return Bind(*module, /*emulated=*/false);
  }
  const std::string cause =
      module ? "the only libcdsprpc found is Hexkiln's emulator" : module.error().message;
  if (DetectNpu()) return Failed("{}", cause);
  return Failed("this machine has no Qualcomm SoC; the device 'emulator' needs none ({})", cause);
}

}  // namespace

Result<std::shared_ptr<const HostLibrary>> HostLibrary::Load(DeviceChoice::Kind kind) {
  static std::mutex mutex;
  static std::map<DeviceChoice::Kind, std::shared_ptr<const HostLibrary>> loaded;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const HostLibrary>& library = loaded[kind];
  if (library == nullptr) {
    library = std::make_shared<const HostLibrary>(
        HK_TRY(kind == DeviceChoice::Kind::kEmulator
                   ? Within("cannot load the emulator", LoadEmulator())
                   : Within("cannot load the NPU's FastRPC library", LoadSystem())));
  }
  return library;
}

}  // namespace hexkiln::fastrpc
