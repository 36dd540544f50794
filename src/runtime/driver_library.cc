#include "runtime/driver_library.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <mutex>

namespace hexkiln::runtime {
namespace {

// What every driver has. Before calling a later function, check that it is not null.
constexpr size_t kFirstTableBytes = offsetof(HexkilnDriver, run_model) + sizeof(void (*)());

Result<DriverLibrary> Open(const std::filesystem::path& path) {
  DriverLibrary driver{path, HK_TRY(Within("cannot load the driver", SharedLibrary::Open(path)))};
  const auto get = driver.library.Find<decltype(HexkilnGetDriver)>("HexkilnGetDriver");
  if (get == nullptr) return Failed("{} is not a Hexkiln driver", path.string());
  const HexkilnDriver* table = get(HEXKILN_DRIVER_ABI);
  if (table == nullptr || table->struct_size < kFirstTableBytes) {
    return Failed("the driver {} lacks interface {}; install the one of Hexkiln {}", path.string(),
                  HEXKILN_DRIVER_ABI, HexkilnVersion());
  }
  std::memcpy(&driver.functions, table, std::min(table->struct_size, sizeof driver.functions));
  return driver;
}

}  // namespace

Result<const DriverLibrary*> LoadDriver() {
  static std::mutex mutex;
  static const DriverLibrary* driver = nullptr;  // never freed: hosts destroy models during exit
  const std::lock_guard lock(mutex);
  if (driver == nullptr) {
    const auto path = HK_TRY(ThisModulePath()).replace_filename("libhexkiln_driver.so");
    DriverLibrary opened = HK_TRY(Open(path));
    driver = new DriverLibrary(std::move(opened));
  }
  return driver;
}

}  // namespace hexkiln::runtime
