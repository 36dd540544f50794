// Seeded random packets against QEMU. --gtest_random_seed=N tries other packets and values.
#include <gmock/gmock.h>

#include "emulator/oracle/aim.h"
#include "emulator/oracle/qemu.h"
#include "emulator/oracle/values.h"
#include "isa/encode.h"
#include "isa/word.h"

namespace hexkiln::test {
namespace {

using namespace isa;

// The allow-list. QEMU has no HMX, no DMA and no HVX floating point, and runs some of the last as
// other instructions without a word.
bool QemuChecks(const OpInfo& info) {
  using enum Op;
  constexpr Op kLeftOut[] = {
      // These act on the system, not on the state.
      J2_pause, J2_unpause, J2_trap0, J2_trap1, Y2_break, Y4_trace, Y4_l2fetch, Y5_l2fetch,
      // QEMU lacks these, or forgets to advance their address.
      dep_A2_addsat, dep_A2_subsat, dep_S2_packhl, V6_vS32b_srls_pi, V6_vS32b_srls_ppu,
      // The emulator lacks these.
      S2_cabacdecbin, L6_memcpy, Y6_diag, Y6_diag0, Y6_diag1};
  return (info.unit == Unit::kScalar || info.unit == Unit::kHvx) && !info.Is(kQfloat | kIeeeHvx) &&
         std::ranges::find(kLeftOut, info.op) == std::end(kLeftOut);
}

bool IsScalar(const OpInfo& info) { return QemuChecks(info) && info.unit == Unit::kScalar; }
bool IsVector(const OpInfo& info) { return QemuChecks(info) && info.unit == Unit::kHvx; }

bool HasSwappedPair(const Instruction& instruction) {
  const OpInfo& info = Info(instruction.op);
  for (int i = 0; i < info.operand_count; ++i) {
    if (info.operand[i].kind == OperandKind::kVecPair && instruction.operands[i] % 2 == 1)
      return true;
  }
  return false;
}

// False for what depends on time, for v0:1, which QEMU does not know, and for `callr r31` and
// `v0.tmp = v0`, where it reads the result in place of the source.
bool IsComparable(const Instruction& instruction) {
  constexpr uint32_t kReserved = 1 << 5;
  constexpr uint32_t kUnsettled = kReserved | 3 << control::kUpcycleLo | 1 << control::kFrameLimit |
                                  3 << control::kPktCountLo | 3U << control::kUtimerLo;
  const OpInfo& info = Info(instruction.op);
  const RegisterSet used = Reads(instruction) | Writes(instruction);
  const RegisterSet updated = Reads(instruction) & Writes(instruction);
  if (info.name.find("_tfr") != std::string::npos && (used.c & kUnsettled) != 0) return false;
  if ((info.Is(kTmp) && updated.v != 0) || (info.Is(kCall) && updated.r != 0)) return false;
  return !HasSwappedPair(instruction);
}

// False for two that are legal together, but whose outcome the manuals leave open.
bool AreComparable(const Instruction& a, const Instruction& b) {
  const OpInfo& x = Info(a.op);
  const OpInfo& y = Info(b.op);
  RegisterSet both = Writes(a) & Writes(b);
  if (!x.Is(kBranch)) both.p = 0;  // ANDed; but QEMU 10 lets a compound jump too soon
  const bool exclusive = GuardOf(a).predicate >= 0 &&
                         GuardOf(a).predicate == GuardOf(b).predicate &&
                         x.Is(kPredicateNew) == y.Is(kPredicateNew);
  if (x.Is(kTmp) || y.Is(kTmp)) both.v = 0;
  return both.empty() || exclusive;
}

// Pairs that QEMU gets wrong or aborts on.
bool ConfuseQemu(const Instruction& a, const Instruction& b) {
  const OpInfo& x = Info(a.op);
  const OpInfo& y = Info(b.op);
  const bool reads_all_predicates = Reads(a).p == 0b1111;  // and would see what `b` writes
  const bool is_forwarded = x.Is(kCur | kTmp) && (Writes(a) & Reads(b)).v != 0;
  const bool takes_offsets = y.unit == Unit::kHvx && y.Is(kLoad | kStore) && y.memory.bytes == 0;
  return (reads_all_predicates && Writes(b).p != 0) ||
         (is_forwarded && (takes_offsets || y.Is(kTmp | kNewValue))) ||
         (x.pipes == HvxPipes::kAll && y.Is(kStore)) ||
         ((a.op == Op::V6_vshuff || a.op == Op::V6_vdeal) && y.Is(kNewValue));
}

bool IsComparable(const Packet& packet) {
  for (const Instruction& a : packet.instructions()) {
    // The end of a pipelined loop sets p3, and may not share it.
    if (!IsComparable(a) || (packet.end_loop0 && (Writes(a).p >> 3) != 0)) return false;
    for (const Instruction& b : packet.instructions()) {
      if (&a != &b && (!AreComparable(a, b) || ConfuseQemu(a, b))) return false;
    }
  }
  return true;
}

// A histogram counts the bytes of a .tmp load, and a gather's result can only be stored.
Packet WithVectorCompanions(const Instruction& instruction, Random& random) {
  Packet packet = WithCompanions(instruction, random);
  const OpInfo& info = Info(instruction.op);
  if (info.pipes == HvxPipes::kAll) packet.Add(RandomInstruction(Op::V6_vL32b_tmp_ai, random));
  if (info.Is(kGather)) {
    Instruction store = RandomInstruction(Op::V6_vS32b_new_ai, random);
    store.operands[2] = kVtmp;
    packet.Add(store);
  }
  return packet;
}

// A comparison with a constant is rarely true by chance.
void MeetImmediate(const Instruction& instruction, Random& random, State& state) {
  const OpInfo& info = Info(instruction.op);
  const int s = info.Find('s');
  if (s == kNoOperand || info.operand[s].kind != OperandKind::kReg || random() % 4 != 0) return;
  const int last = info.Is(kBranch) ? info.Find('I') : info.Find('i');
  const int t = info.Find('t');
  if (last != kNoOperand) {
    state.r[instruction.operands[s]] = instruction.operands[last];
  } else if (t != kNoOperand) {
    state.r[instruction.operands[s]] = state.r[instruction.operands[t]];
  }
}

class Packets : public QemuTest {
 protected:
  // Adds the packet with `runs` states, unless it is illegal or cannot be aimed.
  bool Add(Bench& bench, Packet packet, int runs) {
    const Site site = bench.NextSite();
    const std::vector<Packet> prologue = AimPacket(packet, bench, random_);
    std::vector<uint32_t> words;
    if (!Encode(packet, words) || !IsComparable(packet)) return false;
    for (int run = 0; run < runs; ++run) {
      State state = values_.RandomState(bench.state_bytes());
      MeetImmediate(packet.instructions().back(), random_, state);
      if (!AimState(packet, site, bench, random_, state)) return run > 0;
      if (run == 0) bench.AddPacket(packet, prologue);
      bench.AddState(state);
    }
    return true;
  }

  void AddEveryRow(Bench& bench, const std::vector<Op>& ops, int packets, int runs) {
    for (const Op op : ops) {
      for (int added = 0, attempts = 0; added < packets; ++attempts) {
        ASSERT_LT(attempts, 1000) << Info(op).name;
        // Every other packet has few registers, so that results overwrite their own sources.
        const Instruction instruction = RandomInstruction(op, random_, attempts % 2 == 0 ? 32 : 4);
        added += Add(bench, WithVectorCompanions(instruction, random_), runs);
      }
    }
  }

  void AddMixedPackets(Bench& bench, const std::vector<Op>& ops, int packets, int runs) {
    const std::vector<std::vector<Op>> kinds = ByKind(ops);
    const auto draw = [&] {
      const std::vector<Op>& kind = kinds[random_() % kinds.size()];
      return RandomInstruction(kind[random_() % kind.size()], random_, 6);
    };
    for (int added = 0; added < packets;) {
      Packet packet = WithVectorCompanions(draw(), random_);
      for (int left = 1 + random_() % 3; left > 0; --left) {
        const Instruction next = draw();
        if (!Info(next.op).Is(kGather) && Info(next.op).pipes != HvxPipes::kAll) packet.Add(next);
      }
      packet.end_loop0 = random_() % 8 == 0;
      packet.end_loop1 = random_() % 16 == 0;
      packet.mem_noshuf = random_() % 2 == 0;
      added += Add(bench, packet, runs);
    }
  }

  void ExpectAgreement(const Bench& bench) {
    ASSERT_GT(bench.runs(), 0);
    for (const auto& [packet, report] : bench.Compare(qemu)) ADD_FAILURE() << report;
  }

 private:
  Random random_{static_cast<uint32_t>(GTEST_FLAG_GET(random_seed))};
  Values values_{random_};
};

// Quick enough to take every handler through the sanitizers.
TEST_F(Packets, OneOfEveryRowMatchesQemu) {
  Bench scalar(false);
  AddEveryRow(scalar, OpsWhere(IsScalar), 1, 4);
  ExpectAgreement(scalar);
  Bench vector(true);
  AddEveryRow(vector, OpsWhere(IsVector), 1, 1);
  ExpectAgreement(vector);
}

TEST_F(Packets, SlowEveryScalarRowMatchesQemu) {
  Bench bench(false);
  AddEveryRow(bench, OpsWhere(IsScalar), 4, 12);
  ExpectAgreement(bench);
}

TEST_F(Packets, SlowFloatingPointMatchesQemu) {
  Bench bench(false);
  AddEveryRow(bench, OpsWhere([](const OpInfo& info) { return info.name.starts_with("F2"); }), 10,
              100);
  ExpectAgreement(bench);
}

TEST_F(Packets, SlowEveryIntegerHvxRowMatchesQemu) {
  Bench bench(true);
  AddEveryRow(bench, OpsWhere(IsVector), 4, 3);
  ExpectAgreement(bench);
}

TEST_F(Packets, SlowScalarPacketsMatchQemu) {
  Bench bench(false);
  AddMixedPackets(bench, OpsWhere(IsScalar), 8000, 4);
  ExpectAgreement(bench);
}

TEST_F(Packets, SlowHvxPacketsMatchQemu) {
  Bench bench(true);
  AddMixedPackets(bench, OpsWhere([](const OpInfo& info) {
                    return IsVector(info) || (IsScalar(info) && info.Is(kAlu32));
                  }),
                  2000, 2);
  ExpectAgreement(bench);
}

}  // namespace
}  // namespace hexkiln::test
