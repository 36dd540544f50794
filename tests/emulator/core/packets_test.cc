// Packet semantics: all of a packet reads, then all of it writes.
#include "emulator/rig.h"
#include "support/results.h"

namespace hexkiln::emulator {
namespace {

using test::Must;
using test::Rig;

TEST(Packets, ReadOldValues) {
  Rig rig;
  Must(rig.Run(R"(
      { r0 = r1; r1 = r2; r2 = r0 }
      { r5:4 = combine(r2,r3); r3 = add(r4,r5); r2 = #9 })",
               {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(std::span(rig.thread.registers.r).first(6), testing::ElementsAre(2, 3, 9, 11, 4, 1));
}

TEST(Packets, StoreANewValueAtItsOldOne) {
  Rig rig;
  Must(rig.Run(R"(
      { r0 = add(r0,#8); memw(r0+#0) = r0.new }
      { memw(r0++#4) = r0 })",
               {Rig::kData}));
  EXPECT_THAT(rig.At<uint32_t>(Rig::kData, 3),
              testing::ElementsAre(Rig::kData + 8, 0, Rig::kData + 8));
}

TEST(Packets, AndTwoComparisonsAndKeepTheOldPredicate) {
  Rig rig;
  const std::string code = R"(
      p0 = cmp.eq(r0,r0)
      { p0 = cmp.gt(r0,#3); p0 = cmp.gt(r1,#3); r2 = mux(p0,#10,#20); if (!p0.new) r0 = #0 }
      r0 = add(r0,r2))";
  EXPECT_EQ(Must(rig.Run(code, {5, 5})), 15u);
  EXPECT_EQ(Must(rig.Run(code, {5, 1})), 10u);
  EXPECT_EQ(Must(rig.Run(code, {1, 5})), 10u);
}

TEST(Packets, LoadOldMemoryUnlessToldNotToShuffle) {
  Rig rig;
  EXPECT_EQ(Must(rig.Run("{ memw(r0+#512) = r1; r0 = memw(r0+#512) }", {Rig::kData, 7})), 0u);
  EXPECT_EQ(Must(rig.Run("{ memw(r0+#512) = r1; r0 = memw(r0+#512) }:mem_noshuf", {Rig::kData, 8})),
            8u);
}

TEST(Packets, TakeTheFirstBranchThatIsTaken) {
  Rig rig;
  const std::string code = R"(
      { p0 = cmp.eq(r0,#1); if (p0.new) jump:nt 1f; jump 2f }
   1: { r0 = #10; jumpr r31 }
   2: r0 = #20)";
  EXPECT_EQ(Must(rig.Run(code, {1})), 10u);
  EXPECT_EQ(Must(rig.Run(code, {0})), 20u);
}

TEST(Packets, RunNestedAndPipelinedLoops) {
  Rig rig;
  Must(rig.Run(R"(
      loop1(1f,#5)
   1: loop0(2f,#7)
   2: { r0 = add(r0,#1) }:endloop0:endloop1
      p3 = sp2loop0(3f,#6)
   3: { if (p3) r1 = add(r1,#1) }:endloop0)",
               {0, 0}));
  EXPECT_THAT(std::span(rig.thread.registers.r).first(2), testing::ElementsAre(35, 4));
}

TEST(Packets, ForwardCurrentAndTemporaryVectors) {
  Rig rig;
  std::ranges::fill(rig.At<uint8_t>(Rig::kData, kVectorBytes), 5);
  for (int i = 0; i < 8; ++i) rig.thread.registers.v[i].bytes.fill(10 * i);
  Must(rig.Run(R"(
      { v0.tmp = vmem(r0+#0); v5:4.b = vadd(v1:0.b,v3:2.b) }
      { v1.cur = vmem(r0+#0); v2.b = vadd(v1.b,v3.b); v3 = v2 }
      { v6:7 = vcombine(v0,v7) })",
               {Rig::kData}));
  std::vector<int> last_bytes(8);
  for (int i = 0; i < 8; ++i) last_bytes[i] = rig.thread.registers.v[i].bytes.back();
  EXPECT_THAT(last_bytes, testing::ElementsAre(0, 5, 35, 20, 25, 40, 0, 70));
}

TEST(Packets, CallThroughFramesAndServices) {
  Rig rig;
  const uint32_t twice = rig.Load("r0 = add(r0,r0)");
  const uint32_t service = rig.machine.AddService("seventh, twice, plus one", [&](Thread& thread) {
    thread.Call(twice, std::array{thread.Argument(6)},
                [](Thread& t) { t.SetResult(t.registers.r[0] + 1); });
  });
  EXPECT_EQ(Must(rig.Run(R"(
      allocframe(#8)
      memw(r29+#0) = #20
      callr r0
      { r0 = add(r0,#100); dealloc_return })",
                         {service})),
            141u);
}

TEST(Packets, AreDecodedAgainWhenCodeIsReplaced) {
  Rig rig;
  const uint32_t address = rig.Load("r0 = #1");
  EXPECT_EQ(Must(rig.machine.Call(rig.thread, address)), 1u);
  rig.machine.memory().Unmap(address);
  Must(rig.machine.memory().Map({"other code", 8, kRead | kExecute, MemoryKind::kDdr, address}));
  std::ranges::copy(test::Assemble("r0 = #2\njumpr r31"), rig.At<uint32_t>(address, 2).begin());
  EXPECT_EQ(Must(rig.machine.Call(rig.thread, address)), 2u);
}

}  // namespace
}  // namespace hexkiln::emulator
