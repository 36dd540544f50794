#include "dsp.h"

#include <cstring>

#include "base/file.h"
#include "emulator/core/machine.h"

namespace hexkiln::calibration {
namespace {

using emulator::Machine;
using emulator::Thread;

constexpr uint32_t kCode = 0x10'0000;
constexpr uint32_t kStackBytes = 16 << 10;

Status MapMemory(emulator::Memory& memory) {
  const std::vector<uint8_t> code = HK_TRY(ReadFile(HEXKILN_CALIBRATION_LOOPS));
  HK_TRY(memory.Map({.name = "loops",
                     .bytes = static_cast<uint32_t>(code.size()),
                     .permissions = emulator::kRead | emulator::kExecute,
                     .address = kCode}));
  std::ranges::copy(code, memory.Peek(kCode, code.size()));
  HK_TRY(memory.Map({.name = "DDR", .bytes = kDdrBytes, .address = kDdr}));
  HK_TRY(memory.Map({.name = "VTCM",
                     .bytes = kVtcmBytes,
                     .kind = emulator::MemoryKind::kVtcm,
                     .address = kVtcm}));
  // Zeros are a valid bias table on every chip, and the host multiplies them quickly.
  std::memset(memory.Peek(kVtcm, kVtcmBytes), 0, kVtcmBytes);
  std::memset(memory.Peek(kDdr, kDdrBytes), 0, kDdrBytes);
  return {};
}

Result<Thread*> AddThread(Machine& machine, uint32_t index) {
  const std::string name = fmt::format("thread {}", index);
  const uint32_t stack = HK_TRY(machine.memory().Map({.name = name, .bytes = kStackBytes}));
  return machine.AddThread(name, {stack, kStackBytes});
}

}  // namespace

Result<Elapsed> RunOnDsp(std::string_view part, const Job& job, int runs) {
  const target::Soc& soc = *HK_TRY(target::FindSoc(part));
  Machine machine(soc, emulator::TimingFor(soc), {});
  HK_TRY(MapMemory(machine.memory()));
  const uint32_t shared = HK_TRY(machine.memory().Map({.name = "job", .bytes = sizeof job}));
  std::memcpy(machine.memory().Peek(shared, sizeof job), &job, sizeof job);

  Thread& first = *HK_TRY(AddThread(machine, 0));
  machine.hmx_powered = true;
  first.holds_hmx = true;
  for (uint32_t index = 1; index < job.threads; ++index) {
    HK_TRY(AddThread(machine, index))->Call(kCode, std::array{shared, index});
  }
  emulator::Cycle start = 0;
  for (int run = 0; run < runs; ++run) {
    start = first.now;
    HK_TRY(machine.Call(first, kCode, std::array{shared, 0u}));
  }
  const auto cycles = static_cast<double>(first.now - start);
  return Elapsed{cycles, cycles * 1e3 / machine.clock().mhz()};
}

}  // namespace hexkiln::calibration
