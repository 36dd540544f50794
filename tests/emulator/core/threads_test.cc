// Threads: how they are ordered, how they wait, and the time that they take.
#include <set>

#include "emulator/rig.h"
#include "support/results.h"

namespace hexkiln::emulator {
namespace {

using test::ErrorOf;
using test::Must;
using test::Rig;
using testing::AllOf;
using testing::HasSubstr;

// r0 points to flags, r1 to a vector, and r2 counts how long to dawdle.
constexpr std::string_view kDawdle = "loop0(1f,r2)\n1: { nop; nop }:endloop0\n";
constexpr std::string_view kProduce = "v0 = vsplat(r2)\nvmem(r1+#0) = v0\n";
constexpr std::string_view kConsume = "v0 = vmem(r1+#0)\nr0 = vextract(v0,r1)\n";

std::string Signal(int flag) { return fmt::format("memw(r0+#{}) = #1\n", 4 * flag); }

std::string Wait(int flag) {
  return fmt::format(
      "jump 2f\n1: pause(#50)\n2: r3 = memw(r0+#{})\n"
      "{{ p0 = cmp.eq(r3,#0); if (p0.new) jump:t 1b }}\n",
      4 * flag);
}

template <class... Parts>
std::string Code(const Parts&... parts) {
  return (std::string() += ... += parts);
}

std::vector<uint32_t> Arguments(uint32_t dawdle) { return {Rig::kData, Rig::kVtcm, dawdle}; }

TEST(Threads, HandOverDataWithAFenceAndAFlagUnderAnySeed) {
  std::set<Cycle> times;
  for (const uint64_t seed : {0, 1, 2, 3, 3}) {
    Rig rig({.seed = seed});
    rig.Spawn(rig.Load(Code(kDawdle, kProduce, "syncht\n", Signal(0))), Arguments(9000));
    rig.Spawn(rig.Load(Code(Wait(0), Signal(1))), Arguments(0));  // order is transitive
    rig.Spawn(rig.Load(kDawdle), Arguments(9000));
    EXPECT_EQ(Must(rig.Run(Code(Wait(1), kConsume), Arguments(0))), 9000u);
    times.insert(rig.thread.now);
  }
  EXPECT_EQ(times.size(), 4u) << "each seed gives its own run, and the same one every time";
}

TEST(Threads, RaceWithoutTheWaitWhicheverComesFirst) {
  for (const uint32_t consumer_dawdles : {1, 50'000}) {
    Rig rig;
    rig.Spawn(rig.Load(Code(kDawdle, kProduce, "syncht\n", Signal(0))), Arguments(5000));
    EXPECT_THAT(
        ErrorOf(rig.Run(Code(kDawdle, "v0 = vmem(r1+#0)\n", Wait(0)), Arguments(consumer_dawdles))),
        AllOf(HasSubstr("hazard [race]"), HasSubstr("VTCM + 0x0"), HasSubstr("'main'"),
              HasSubstr("'worker 1'")));
  }
}

TEST(Threads, RaceWithoutTheFenceOrWithTheFlagTooSoon) {
  for (const std::string& producer :
       {Code(kProduce, Signal(0)), Code("syncht\n", Signal(0), kProduce, "syncht\n", Signal(1))}) {
    Rig rig;
    rig.Spawn(rig.Load(producer), Arguments(0));
    EXPECT_ERROR(rig.Run(Code(Wait(0), kDawdle, kConsume), Arguments(5000)), "[race]");
  }
}

TEST(Threads, HandOverDataAfterTheirPlaceIsTaken) {
  Rig rig;
  Thread& producer = rig.Spawn(rig.Load(Code(kProduce, "syncht\n", Signal(0))), Arguments(7));
  Must(rig.Run(kDawdle, Arguments(9000)));
  ASSERT_TRUE(producer.idle());
  rig.machine.RemoveThread(producer);
  EXPECT_EQ(rig.Spawn(rig.Load("nop")).index(), 1);
  EXPECT_EQ(Must(rig.Run(Code(Wait(0), kConsume), Arguments(0))), 7u);
}

TEST(Threads, NeverSeeTheFutureAndSpinForFree) {
  Rig rig;
  const Thread& producer =
      rig.Spawn(rig.Load(Code("r3 = memw(r0+#0)\n", kDawdle, Signal(0))), Arguments(100'000));
  Must(rig.Run(Wait(0), Arguments(0)));
  EXPECT_GT(rig.thread.now, producer.now - 20);
  EXPECT_LT(rig.thread.now, producer.now + 100);
  EXPECT_LT(rig.thread.packets, 30u);
}

TEST(Threads, CountAtomically) {
  const std::string add = R"(
      loop0(1f,#200)
   1: r3 = memw_locked(r0)
      r3 = add(r3,#1)
      memw_locked(r0,p0) = r3
      if (!p0) jump 1b
      { nop; nop }:endloop0
      )";
  Rig rig({.seed = 5});
  rig.Spawn(rig.Load(add + Signal(1)), Arguments(0));
  rig.Spawn(rig.Load(add + Signal(2)), Arguments(0));
  EXPECT_EQ(Must(rig.Run(Code("pause(#1000)\n", add, Wait(1), Wait(2), "r0 = memw(r0+#0)"),
                         Arguments(0))),
            600u);
}

TEST(Threads, AreOrderedByServices) {
  Rig rig;
  const uint32_t sleep = rig.machine.AddService("sleep", [](Thread& t) { t.Block("a signal"); });
  const uint32_t wake = rig.machine.AddService("wake", [&](Thread& t) { rig.thread.Wake(t); });
  rig.Spawn(rig.Load(Code(kProduce, "jumpr r3")), {0, Rig::kVtcm, 7, wake});
  const std::string consumer = Code("r16 = r31\ncallr r3\nr31 = r16\n", kConsume);
  EXPECT_EQ(Must(rig.Run(consumer, {0, Rig::kVtcm, 0, sleep})), 7u);

  rig.Spawn(rig.Load(Wait(0)), Arguments(0));
  EXPECT_THAT(ErrorOf(rig.Run(consumer, {0, Rig::kVtcm, 0, sleep})),
              AllOf(HasSubstr("[deadlock]"), HasSubstr("'main' waits for a signal"),
                    HasSubstr("'worker 2' spins"), HasSubstr("0x10000000 = 0")));
}

TEST(Threads, NeedAnHvxContext) {
  for (const bool others_spin : {false, true}) {
    Rig rig;
    const uint32_t other = rig.Load(Code("v1 = v0\n", others_spin ? Wait(0) : ""));
    for (int i = 0; i < rig.machine.timing().core.hvx_contexts; ++i) rig.Spawn(other, Arguments(0));
    const Result<uint32_t> result = rig.Run(Code(kDawdle, "v1 = v0"), Arguments(5000));
    if (others_spin) {
      EXPECT_ERROR(result, "[hvx-context]");
    } else {
      Must(result);
    }
  }
}

TEST(Threads, NeedAHardwareThread) {
  Rig rig;
  for (int i = 0; i < rig.machine.timing().core.hardware_threads; ++i)
    rig.Spawn(rig.Load(Wait(0)), Arguments(0));
  EXPECT_ERROR(rig.Run(Code(kDawdle, Signal(0)), Arguments(9000)), "[too-many-threads]");
}

// Cycles for each round of a loop on the main thread, while `others` run it too. r0 points to
// DDR and r1 to VTCM.
double CyclesPerRound(std::string_view body, int others = 0, std::string_view before = "",
                      const Timing& timing = {}) {
  constexpr uint32_t kRounds = 4000;
  Rig rig({}, "SM8550", timing);
  const uint32_t code =
      rig.Load(fmt::format("r16 = upcyclelo\n{}\nloop0(1f,r2)\n1: {}:endloop0\n"
                           "r0 = upcyclelo\nr0 = sub(r0,r16)",
                           before, body));
  for (int i = 0; i < others; ++i) {
    rig.Spawn(code, {Rig::kData, Rig::kVtcm, 2 * kRounds});
  }
  rig.thread.StallUntil(timing.core.wake_cycles);
  return Must(rig.machine.Call(rig.thread, code, std::array{Rig::kData, Rig::kVtcm, kRounds})) /
         double{kRounds};
}

MATCHER_P(IsAbout, expected, "") { return std::abs(arg - expected) <= 0.06 * expected; }

TEST(CycleModel, StallsOnDependencies) {
  const Timing t;
  EXPECT_THAT(CyclesPerRound("{ r3 = add(r4,#1); r5 = #1 }"), IsAbout(1));
  EXPECT_THAT(CyclesPerRound("{ r3 = add(r3,#1) }"), IsAbout(t.core.alu_cycles));
  EXPECT_THAT(CyclesPerRound("{ r3 = mpyi(r3,r3) }"), IsAbout(t.core.multiply_cycles));
  EXPECT_THAT(CyclesPerRound("{ v0.w = vadd(v0.w,v1.w) }"), IsAbout(t.hvx.issue_cycles));
  EXPECT_THAT(CyclesPerRound("{ v0.w += vrmpy(v1.b,v2.b) }"), IsAbout(t.hvx.issue_cycles));
  EXPECT_THAT(CyclesPerRound("{ v0.w = vasl(v0.w,r3) }"), IsAbout(t.hvx.early_read_cycles));
}

TEST(CycleModel, SharesIssueAmongThreads) {
  Timing t;
  t.hvx.packets_per_cycle = 1;
  EXPECT_THAT(CyclesPerRound("{ v0 = v1 }", 1, "", t), IsAbout(2));
  EXPECT_THAT(CyclesPerRound("{ v0 = v1 }", 3, "", t), IsAbout(4));
  t.core.packets_per_cycle = 100;
  EXPECT_THAT(CyclesPerRound("{ nop; nop }", 2 * t.core.hardware_threads - 1, "", t), IsAbout(2));
}

TEST(CycleModel, ChargesForMemory) {
  const Timing t;
  const auto line_cycles = [&](double gb_per_s) {
    return Clock(t.core.mhz).CyclesPerByte(gb_per_s) * kLineBytes;
  };
  const double latency = t.memory.ddr_latency_ns * t.core.mhz / 1e3;
  EXPECT_THAT(CyclesPerRound("{ v0 = vmem(r1+#0) }"), IsAbout(t.hvx.issue_cycles));
  EXPECT_THAT(CyclesPerRound("{ r3 = memw(r1+#0) }"), IsAbout(t.memory.scalar_vtcm_load_cycles));
  EXPECT_THAT(CyclesPerRound("{ v0 = vmem(r0++#2) }"), IsAbout(latency));
  EXPECT_THAT(CyclesPerRound("{ vmem(r0++#1) = v0 }"),
              IsAbout(line_cycles(t.memory.store_miss_gb_per_s)));

  const std::string prefetch = "r4 = ##(128 << 16) + 4000\nr5 = #128\nl2fetch(r0,r5:4)";
  EXPECT_THAT(CyclesPerRound("{ v0 = vmem(r0++#1) }", 0, prefetch),
              IsAbout(line_cycles(t.memory.l2fetch_gb_per_s)));
}

TEST(Threads, ATurnMayEndOnAPacketThatBranches) {
  // The seed varies where turns end.
  Rig rig({.seed = 1});
  rig.machine.hmx_powered = rig.thread.holds_hmx = true;
  // { jumpr r31; mxclracc.hf }, after which the thread may have to yield.
  const uint32_t callee = rig.Load("r0 = add(r0,#1)\n.word 0x529f4000, 0xa6e0c013");
  const std::string_view caller = R"(
       r3 = r31
    1: callr r1
       r2 = add(r2,#-1)
       p0 = cmp.eq(r2,#0)
       if (!p0) jump 1b
       r31 = r3)";
  constexpr uint32_t kCalls = 5000;
  EXPECT_EQ(Must(rig.Run(caller, {0, callee, kCalls})), kCalls);
}

TEST(CycleModel, SharesOneDdrBandwidth) {
  Timing t;
  t.memory.ddr_gb_per_s = 8;
  Rig rig({}, "SM8550", t);
  const uint32_t writer = rig.Load("1: vmem(r0++#1) = v0\njump 1b");
  for (uint32_t i = 0; i < 3; ++i) rig.Spawn(writer, {Rig::kData + (i << 20)});
  Must(rig.Run(kDawdle, Arguments(100'000)));
  const auto bytes = static_cast<double>(rig.machine.memory().ddr_bytes());
  EXPECT_THAT(bytes / rig.machine.clock().Nanoseconds(rig.thread.now), IsAbout(8));
}

TEST(CycleModel, TicksTheTimerInSecondsAcrossAChangeOfClock) {
  Rig rig;
  rig.machine.clock().SetMhz(0, 192);
  rig.machine.clock().SetMhz(19'200, 1920);
  rig.thread.StallUntil(19'200 + 192'000);
  EXPECT_EQ(Must(rig.Run("r1:0 = utimer")), 2 * 1920u);
}

}  // namespace
}  // namespace hexkiln::emulator
