// Any file is either refused with a reason, or loads into one mapping and leaves nothing behind.
#include "base/file.h"
#include "emulator/core/machine.h"
#include "emulator/loader/libraries.h"
#include "support/folders.h"
#include "support/fuzz.h"
#include "support/results.h"

using namespace hexkiln;
using namespace hexkiln::emulator;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Result<SharedObject> object = ParseSharedObject({data, size});
  if (!object) {
    test::FuzzRequire(!object.error().message.empty(), "a refusal has a reason");
    return 0;
  }
  if (object->data.address + object->data.memory_bytes > 1 << 20) return 0;  // merely slow

  static Machine machine(*test::Must(target::FindSoc("SM8550")), {}, {});
  Libraries& libraries = machine.Part<Libraries>();
  const size_t mappings = machine.memory().mappings().size();
  if (const auto library = libraries.Load("input", *object, [](const auto&) { return 4u; })) {
    const Page& page = machine.memory().PageAt((*library)->base + object->data.address);
    test::FuzzRequire(page.permissions == (kRead | kWrite), "data is never executable");
    libraries.Unload(**library);
  }
  test::FuzzRequire(machine.memory().mappings().size() == mappings, "nothing stays mapped");
  return 0;
}

std::vector<std::string> test::FuzzSeeds() {
  const auto skel = Must(ReadFile(BuildDir() / "tests/emulator/dropin/skels/libtiny_skel.so"));
  return {{skel.begin(), skel.end()}};
}
