// No program crashes the host. An input is an ELF file for `hexkiln sim`, or else bare code, which
// starts with pointers into DDR and VTCM in its registers so that it gets past its first access.
#include <elf.h>

#include <cstring>

#include "emulator/rig.h"
#include "emulator/sim/program.h"
#include "isa/encode.h"
#include "isa/random_code.h"
#include "support/fuzz.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

const emulator::Options kOptions{.stop_on_hazard = false, .max_packets = 2000};

template <class T>
std::string BytesOf(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::string ProgramOf(const std::string& code) {
  constexpr uint32_t kBase = 0x10000;
  struct {
    Elf32_Ehdr file;
    Elf32_Phdr segment;
  } headers{};
  std::memcpy(headers.file.e_ident, ELFMAG "\1\1\1", 7);
  headers.file.e_type = ET_EXEC;
  headers.file.e_machine = 164;
  headers.file.e_version = EV_CURRENT;
  headers.file.e_entry = kBase + sizeof headers;
  headers.file.e_phoff = sizeof(Elf32_Ehdr);
  headers.file.e_phentsize = sizeof(Elf32_Phdr);
  headers.file.e_phnum = 1;
  const auto bytes = static_cast<uint32_t>(sizeof headers + code.size());
  headers.segment = {PT_LOAD, 0, kBase, kBase, bytes, bytes, PF_R | PF_X};
  return BytesOf(std::span(&headers, 1)) + code;
}

void RunBareCode(std::span<const uint8_t> bytes) {
  std::vector<uint32_t> words(bytes.size() / 4);
  std::copy_n(bytes.begin(), 4 * words.size(), reinterpret_cast<uint8_t*>(words.data()));
  Rig rig(kOptions);
  rig.machine.hmx_powered = rig.thread.holds_hmx = true;
  for (uint32_t i = 0; i < 32; ++i) {
    rig.thread.registers.r[i] =
        i % 4 == 3 ? 2047 : (i % 4 == 0 ? Rig::kData : Rig::kVtcm) + (i + 1) * 0x8000;
  }
  const Result<uint32_t> result = rig.Run(words);
  FuzzRequire(result || (rig.machine.stop() && rig.machine.stop()->rule != "host-failure"),
              "code returns, or stops by a rule");
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  Random random(1);
  const auto kinds = ByKind(OpsWhere([](const isa::OpInfo&) { return true; }));
  std::vector<std::string> seeds;
  for (int i = 0; i < 200; ++i) {
    std::vector<uint32_t> words;
    for (int packets = 0; packets < 6; ++packets) {
      const std::vector<isa::Op>& kind = kinds[random() % kinds.size()];
      Must(isa::Encode(RandomPacketWith(kind[random() % kind.size()], random), words));
    }
    const std::string code = BytesOf(std::span(words));
    seeds.push_back(i % 3 == 0 ? ProgramOf(code) : code);
  }
  return seeds;
}

}  // namespace hexkiln::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hexkiln;
  if (size < SELFMAG || std::memcmp(data, ELFMAG, SELFMAG) != 0) {
    test::RunBareCode({data, size});
    return 0;
  }
  const auto end =
      emulator::RunProgram({data, size}, *test::Must(target::FindSoc("QCS6490")), test::kOptions,
                           [](int, std::span<const uint8_t>) { return true; });
  test::FuzzRequire(end || !end.error().message.empty(), "a program exits, or fails with a reason");
  return 0;
}
