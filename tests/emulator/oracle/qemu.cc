#include "emulator/oracle/qemu.h"

#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "support/folders.h"
#include "support/process.h"

namespace hexkiln::test {
namespace {

constexpr int kOldestQemu = 10;  // the first that knows v73

int MajorVersion(const std::string& program) {
  try {
    const std::string banner = RunProcess({program, "--version"}).out;
    const size_t digits = banner.find_first_of("0123456789");
    return digits == std::string::npos ? 0 : std::stoi(banner.substr(digits));
  } catch (const std::system_error&) {
    return 0;
  }
}

}  // namespace

void QemuTest::SetUp() {
  for (const std::string& program :
       {(SourceDir() / "build/tools/qemu-hexagon").string(), std::string("qemu-hexagon")}) {
    if (MajorVersion(program) < kOldestQemu) continue;
    qemu = program;
    return;
  }
  const char* reason = "needs qemu-hexagon 10 or later; tools/install_qemu.sh fetches it";
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL() << reason;
  GTEST_SKIP() << reason;
}

}  // namespace hexkiln::test
