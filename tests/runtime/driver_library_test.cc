#include <cstdlib>

#include "base/shared_library.h"
#include "hexkiln/hexkiln.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln {
namespace {

using testing::HasSubstr;

TEST(DriverLibrary, IsFoundBesideTheRuntimeAndMayBeNewer) {
  const test::TempDir folder;
  std::filesystem::copy(test::BuildDir() / "lib/libhexkiln.so", folder.path());
  const SharedLibrary runtime = test::Must(SharedLibrary::Open(folder / "libhexkiln.so"));
  const auto list_devices = [&](const char* age, HexkilnStatus expected) {
    setenv("OTHER_DRIVER", age, 1);
    const auto list = runtime.Find<decltype(HexkilnListDevices)>("HexkilnListDevices");
    EXPECT_EQ(list([](void*, const HexkilnDevice*) {}, nullptr), expected) << age;
    return std::string(runtime.Find<decltype(HexkilnLastError)>("HexkilnLastError")());
  };
  const std::filesystem::path driver = folder / "libhexkiln_driver.so";
  EXPECT_THAT(list_devices("absent", HEXKILN_FAILED),
              HasSubstr("cannot load the driver: " + driver.string()));

  std::filesystem::copy(test::BuildDir() / "tests/runtime/libother_driver.so", driver);
  EXPECT_THAT(list_devices("other ABI", HEXKILN_FAILED), HasSubstr("lacks interface 1"));
  EXPECT_THAT(list_devices("cut short", HEXKILN_FAILED), HasSubstr("lacks interface 1"));
  EXPECT_EQ(list_devices("newer", HEXKILN_UNSUPPORTED), "the other driver answers");
}

}  // namespace
}  // namespace hexkiln
