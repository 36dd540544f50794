#include "emulator/rig.h"

#include <cstring>

#include "base/file.h"
#include "isa/encode.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

using namespace emulator;

constexpr uint32_t kReturn = 0x529f'c000;  // { jumpr r31 }
constexpr uint32_t kStackBytes = 16 << 10;

Thread& AddThread(Machine& machine, const std::string& name, Thread* creator) {
  const uint32_t stack = Must(machine.memory().Map({"the stack of " + name, kStackBytes}));
  return *Must(machine.AddThread(name, {stack, kStackBytes}, creator));
}

}  // namespace

std::vector<uint32_t> Assemble(std::string_view text) {
  // Starting two programs takes far longer than most tests do.
  static std::map<std::string, std::vector<uint32_t>, std::less<>> assembled;
  if (const auto found = assembled.find(text); found != assembled.end()) return found->second;

  const TempDir folder;
  Must(WriteFile(folder / "code.s", text));
  MustRun({"llvm-mc", "-triple=hexagon", "-mcpu=hexagonv73", "-filetype=obj",
           "-mattr=+hvxv73,+hvx-length128b,+hvx-qfloat,+hvx-ieee-fp", folder / "code.s", "-o",
           folder / "code.o"});
  MustRun({"llvm-objcopy", "-O", "binary", "-j", ".text", folder / "code.o", folder / "code"});
  const std::vector<uint8_t> bytes = Must(ReadFile(folder / "code"));
  std::vector<uint32_t> words(bytes.size() / 4);
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(words.data()));
  return assembled[std::string(text)] = words;
}

Rig::Rig(const Options& options, std::string_view soc, const Timing& timing)
    : machine(*Must(target::FindSoc(soc)), timing, options),
      thread(AddThread(machine, "main", nullptr)) {
  Must(machine.memory().Map({"data", kDataBytes, kRead | kWrite, MemoryKind::kDdr, kData}));
  Must(machine.memory().Map({"VTCM", kVtcmBytes, kRead | kWrite, MemoryKind::kVtcm, kVtcm}));
  std::memset(machine.memory().Peek(kData, kDataBytes), 0, kDataBytes);
}

uint32_t Rig::Load(std::span<const uint32_t> words) {
  const auto bytes = static_cast<uint32_t>(words.size_bytes() + 4);
  const uint32_t address = Must(machine.memory().Map({"code", bytes, kRead | kExecute}));
  *std::ranges::copy(words, At<uint32_t>(address, bytes / 4).begin()).out = kReturn;
  return address;
}

uint32_t Rig::Load(std::span<const isa::Packet> packets) {
  std::vector<uint32_t> words;
  for (const isa::Packet& packet : packets) Must(isa::Encode(packet, words));
  return Load(words);
}

Thread& Rig::Spawn(uint32_t entry, const std::vector<uint32_t>& arguments) {
  Thread& other = AddThread(machine, fmt::format("worker {}", machine.threads().size()), &thread);
  other.Call(entry, arguments);
  return other;
}

}  // namespace hexkiln::test
