#include "emulator/oracle/bench.h"

#include <elf.h>
#include <fmt/ranges.h>

#include <cstring>

#include "base/file.h"
#include "base/math.h"
#include "emulator/rig.h"
#include "isa/encode.h"
#include "isa/print.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

using isa::Op;
using isa::Packet;

constexpr uint32_t kPage = 0x10000;
constexpr uint32_t kCode = 0x0400'0000;
constexpr uint32_t kStates = 0x2000'0000;

// Offsets from kCode.
constexpr uint32_t kRunState = 0x100;
constexpr uint32_t kSaveState = 0x800;
constexpr uint32_t kFirstSite = 0x1000;

// Offsets in a site, which starts with its landings.
constexpr uint32_t kLandingBytes = 32;
constexpr uint32_t kSiteEntry = 2 * kLandingBytes;
constexpr uint32_t kSitePacket = kSiteEntry + 32;
constexpr uint32_t kSiteFallThrough = kSitePacket + 16;
constexpr uint32_t kSiteBytes = kSiteFallThrough + kLandingBytes;

constexpr uint32_t kScalarMemoryBytes = 256;
constexpr size_t kMostQemuStops = 30;
constexpr uint32_t kNopPacket = 0x7f00c000;
constexpr int kControls[] = {0, 1, 2, 3, 4, 6, 7, 8, 10, 11, 12, 13, isa::control::kFrameKey};

constexpr std::string_view kHarness = R"(
  // QEMU starts here: copies each state to the work area, runs it and writes it out.
  r0 = ##{states}
  memw(##{cursor}) = r0
next:
  r0 = memw(##{cursor})
  r1 = ##{work}
  r2 = ##{bytes} / 8
  loop0(copy, r2)
copy:
  r3:2 = memd(r0++#8)
  {{ memd(r1++#8) = r3:2 }}:endloop0
  memw(##{cursor}) = r0
  call run
  r0 = #1
  r1 = ##{work}
  r2 = ##{bytes}
  r6 = #64  // write
  trap0(#1)
  r0 = memw(##{cursor})
  p0 = cmp.eq(r0, ##{states_end})
  if (!p0) jump next
  r0 = #0
  r6 = #93  // exit
  trap0(#1)

  // The emulator is called here. A site loads and saves r31 itself.
  .org {run}
run:
  memw(##{cursor} + 4) = r31
  memw(##{cursor} + 8) = r29
  {load}
  jumpr r31

  .org {save_at}
  {save}
  r31 = memw(##{cursor} + 4)
  r29 = memw(##{cursor} + 8)
  jumpr r31
)";

Packet Alone(const isa::Instruction& instruction) { return {{instruction}, 1}; }

std::string StaticElf(std::span<const uint32_t> code, std::string_view states, uint32_t work) {
  const auto code_bytes = static_cast<uint32_t>(code.size_bytes());
  const auto states_bytes = static_cast<uint32_t>(states.size());
  const uint32_t states_offset = kPage + RoundUp(code_bytes, kPage);
  const struct {
    Elf32_Ehdr header;
    Elf32_Phdr segments[3];
  } head = {{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
             .e_type = ET_EXEC,
             .e_machine = EM_QDSP6,
             .e_version = EV_CURRENT,
             .e_entry = kCode,
             .e_phoff = sizeof(Elf32_Ehdr),
             .e_flags = 0x73,
             .e_ehsize = sizeof(Elf32_Ehdr),
             .e_phentsize = sizeof(Elf32_Phdr),
             .e_phnum = 3},
            {{PT_LOAD, kPage, kCode, kCode, code_bytes, code_bytes, PF_R | PF_X, kPage},
             {PT_LOAD, states_offset, kStates, kStates, states_bytes, states_bytes, PF_R, kPage},
             {PT_LOAD, 0, work, work, 0, kPage, PF_R | PF_W, kPage}}};
  std::string file(states_offset, '\0');
  std::memcpy(file.data(), &head, sizeof head);
  std::memcpy(&file[kPage], code.data(), code_bytes);
  return file += states;
}

std::unique_ptr<Rig> RigWith(std::span<const uint32_t> code) {
  auto rig = std::make_unique<Rig>();
  Must(rig->machine.memory().Map({.name = "bench",
                                  .bytes = static_cast<uint32_t>(code.size_bytes()),
                                  .permissions = emulator::kRead | emulator::kExecute,
                                  .address = kCode}));
  std::ranges::copy(code, rig->At<uint32_t>(kCode, code.size()).begin());
  return rig;
}

std::string Hex(std::span<const uint8_t> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// The first 16 bytes, counted in sixteens, in which two runs differ.
size_t FirstDifference(std::span<const uint8_t> a, std::span<const uint8_t> b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) / 16 * 16;
}

std::string Differences(const State& theirs, const State& ours) {
  std::string text;
  const auto word = [&](std::string_view name, uint32_t expected, uint32_t got) {
    if (expected != got)
      text += fmt::format("\n  {}: QEMU {:08x}, ours {:08x}", name, expected, got);
  };
  const auto bytes = [&](std::string_view name, std::span<const uint8_t> expected,
                         std::span<const uint8_t> got) {
    const size_t at = FirstDifference(expected, got);
    if (at == expected.size()) return;
    text += fmt::format("\n  {} from byte {}: QEMU {}, ours {}", name, at,
                        Hex(expected.subspan(at, 16)), Hex(got.subspan(at, 16)));
  };
  for (int i = 0; i < 32; ++i) word(fmt::format("r{}", i), theirs.r[i], ours.r[i]);
  for (const int i : kControls) word(isa::control::kNames[i], theirs.c[i], ours.c[i]);
  word("exit", theirs.exit, ours.exit);
  bytes("memory", theirs.memory, ours.memory);
  for (int i = 0; i < 32; ++i) bytes(fmt::format("v{}", i), theirs.v[i], ours.v[i]);
  for (int i = 0; i < 4; ++i) bytes(fmt::format("q{}", i), theirs.q[i], ours.q[i]);
  return text;
}

}  // namespace

// Gathers and scatters need VTCM, and locked accesses need DDR.
Bench::Bench(bool with_hvx)
    : with_hvx_(with_hvx), work_(with_hvx ? Rig::kVtcm : Rig::kData), code_(kFirstSite / 4) {}

uint32_t Bench::memory_address() const { return work_ + offsetof(State, memory); }

uint32_t Bench::memory_bytes() const {
  return with_hvx_ ? sizeof(State::memory) : kScalarMemoryBytes;
}

uint32_t Bench::state_bytes() const {
  return with_hvx_ ? sizeof(State) : offsetof(State, memory) + kScalarMemoryBytes;
}

Site Bench::NextSite() const {
  const uint32_t start = kCode + 4 * code_.size();
  return {start + kSiteEntry,
          start + kSitePacket,
          {start, start + kLandingBytes, start + kSiteFallThrough}};
}

void Bench::AddPacket(const Packet& packet, const std::vector<Packet>& prologue) {
  const Site site = NextSite();
  const auto r31 = static_cast<int32_t>(work_ + offsetof(State, r) + 4 * isa::kLr);
  const auto emit = [&](const Packet& next) { Must(isa::Encode(next, code_)); };
  const auto go_to = [&](uint32_t address) { code_.resize((address - kCode) / 4, kNopPacket); };
  const auto land = [&](int exit) {
    go_to(site.landings[exit]);
    emit(Alone({Op::S2_storerigp, {r31, isa::kLr}, true}));
    emit(Alone({Op::A2_tfrsi, {isa::kLr, exit}}));
    emit(Alone({Op::J2_jump, {static_cast<int32_t>(kSaveState - 4 * code_.size())}}));
  };
  land(0);
  land(1);
  go_to(site.entry);
  for (const Packet& step : prologue) emit(step);
  emit(Alone({Op::L2_loadrigp, {isa::kLr, r31}, true}));
  go_to(site.packet);
  emit(packet);
  land(2);
  go_to(site.landings[0] + kSiteBytes);
  packets_.emplace_back(packet, site);
}

void Bench::AddState(State state) {
  state.entry = packets_.back().second.entry;
  states_.append(reinterpret_cast<const char*>(&state), state_bytes());
  packet_of_run_.push_back(packets_.size() - 1);
}

std::string Bench::Harness(size_t first_run) const {
  std::string load;
  std::string save = fmt::format("memw(##{}) = r31\n", work_ + offsetof(State, exit));
  for (int i = 0; i < isa::kLr; ++i) save += fmt::format("memw(##{}) = r{}\n", work_ + 4 * i, i);
  for (const int i : kControls) {
    const uint32_t address = work_ + offsetof(State, c) + 4 * i;
    load += fmt::format("r0 = memw(##{})\nc{} = r0\n", address, i);
    save += fmt::format("r0 = c{}\nmemw(##{}) = r0\n", i, address);
  }
  if (with_hvx_) {
    const std::string start = fmt::format("r0 = ##{}\nr1 = #-1\n", work_ + offsetof(State, v));
    load += start + fmt::format("r2 = ##{}\n", work_ + offsetof(State, q));
    save += start;
    for (int i = 0; i < 4; ++i) load += fmt::format("v0 = vmem(r2++#1)\nq{} = vand(v0,r1)\n", i);
    for (int i = 0; i < 32; ++i) {
      load += fmt::format("v{} = vmem(r0++#1)\n", i);
      save += fmt::format("vmem(r0++#1) = v{}\n", i);
    }
    for (int i = 0; i < 4; ++i) save += fmt::format("v0 = vand(q{},r1)\nvmem(r0++#1) = v0\n", i);
  }
  for (int i = 0; i < isa::kLr; ++i) load += fmt::format("r{} = memw(##{})\n", i, work_ + 4 * i);
  load += fmt::format("r31 = memw(##{})\n", work_ + offsetof(State, entry));
  return fmt::format(kHarness, fmt::arg("states", kStates + first_run * state_bytes()),
                     fmt::arg("states_end", kStates + states_.size()), fmt::arg("work", work_),
                     fmt::arg("cursor", work_ + sizeof(State)), fmt::arg("bytes", state_bytes()),
                     fmt::arg("run", kRunState), fmt::arg("save_at", kSaveState),
                     fmt::arg("load", load), fmt::arg("save", save));
}

State Bench::StateAt(const std::string& states, size_t run) const {
  State state{};
  std::memcpy(&state, &states[run * state_bytes()], state_bytes());
  return state;
}

std::string Bench::Describe(size_t run) const {
  const auto& [packet, site] = packets_[packet_of_run_[run]];
  const State before = StateAt(states_, run);
  isa::RegisterSet used{.c = 1 << isa::control::kUsr | 1 << isa::control::kPredicates};
  std::string text = isa::ToText(packet, site.packet);
  for (const isa::Instruction& instruction : packet.instructions()) {
    text += fmt::format(" {}", isa::Info(instruction.op).name);
    used |= isa::Reads(instruction);
  }
  text += "\n  from";
  for (int i = 0; i < 32; ++i) {
    if (used.r >> i & 1) text += fmt::format(" r{}={:08x}", i, before.r[i]);
    if (used.v >> i & 1) text += fmt::format(" v{}={}", i, Hex(std::span(before.v[i]).first(16)));
  }
  for (const int i : kControls) {
    if (used.c >> i & 1) text += fmt::format(" {}={:08x}", isa::control::kNames[i], before.c[i]);
  }
  return text;
}

std::vector<uint32_t> Bench::Code(size_t first_run) const {
  std::vector<uint32_t> code = code_;
  std::ranges::copy(Assemble(Harness(first_run)), code.begin());
  return code;
}

std::string Bench::RunOnQemu(const std::string& qemu, Reports& reports) const {
  const TempDir folder;
  std::string results;
  size_t run = 0;
  while (run < runs() && reports.size() < kMostQemuStops) {
    Must(WriteFile(folder / "bench", StaticElf(Code(run), states_, work_)));
    std::filesystem::permissions(folder / "bench", std::filesystem::perms::owner_all);
    const ProcessResult process = RunProcess({qemu, folder / "bench"});
    results += process.out;
    run = results.size() / state_bytes();
    if (run == runs()) break;
    const size_t packet = packet_of_run_[run];
    reports[packet] = fmt::format("{}\n  QEMU stopped with status {}: {}", Describe(run),
                                  process.status, process.err);
    run = std::ranges::upper_bound(packet_of_run_, packet) - packet_of_run_.begin();
    results.resize(run * state_bytes());
  }
  return results;
}

Bench::Reports Bench::Compare(const std::string& qemu) const {
  Reports reports;
  const std::string theirs = RunOnQemu(qemu, reports);
  const std::vector<uint32_t> code = Code(0);
  std::unique_ptr<Rig> rig = RigWith(code);
  for (size_t run = 0; run < theirs.size() / state_bytes(); ++run) {
    if (reports.contains(packet_of_run_[run])) continue;
    char* work = rig->At<char>(work_, state_bytes()).data();
    std::memcpy(work, &states_[run * state_bytes()], state_bytes());
    const auto outcome = rig->machine.Call(rig->thread, kCode + kRunState, {});
    if (outcome && std::memcmp(work, &theirs[run * state_bytes()], state_bytes()) == 0) continue;
    reports[packet_of_run_[run]] =
        Describe(run) + (outcome
                             ? Differences(StateAt(theirs, run), StateAt({work, state_bytes()}, 0))
                             : "\n  " + outcome.error().message);
    if (!outcome) rig = RigWith(code);  // a stop is final
  }
  return reports;
}

}  // namespace hexkiln::test
