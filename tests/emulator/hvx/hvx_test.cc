// Whole packets. Every integer row is also compared with QEMU, in the differential tests.
#include <cstring>
#include <numeric>

#include "direct.h"
#include "emulator/rig.h"
#include "support/results.h"

namespace hexkiln::emulator::hvx {
namespace {

using test::Must;
using test::Rig;
using testing::Each;
using testing::ElementsAreArray;

constexpr uint32_t kData = Rig::kData;
constexpr uint32_t kVtcm = Rig::kVtcm;

template <class T, class F>
std::vector<T> Tabulate(int count, F f) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>(f(i));
  return values;
}

std::vector<uint8_t> Counting(int first, int count = kVectorBytes) {
  return Tabulate<uint8_t>(count, [&](int i) { return first + i; });
}

class Hvx : public testing::Test {
 protected:
  Hvx() {
    for (Vector& vector : rig_.thread.registers.v)
      std::ranges::generate(vector.bytes, std::ref(random_));
  }

  // The lanes of `count` registers from this one.
  template <class T = uint8_t>
  std::span<T> V(int number, int count = 1) {
    return {reinterpret_cast<T*>(&rig_.thread.registers.v[number]),
            count * kVectorBytes / sizeof(T)};
  }
  std::span<uint8_t> Memory(uint32_t address, int bytes = kVectorBytes) {
    return rig_.At<uint8_t>(address, bytes);
  }
  Result<uint32_t> Run(std::string_view code, const std::vector<uint32_t>& arguments = {}) {
    return rig_.Run(code, arguments);
  }

  // Expects lane i of `lanes` to be `f(i)`.
  template <class T, class F>
  static void Expect(std::span<T> lanes, F f) {
    EXPECT_EQ(std::vector<T>(lanes.begin(), lanes.end()), Tabulate<T>(lanes.size(), f));
  }

  Rig rig_;
  std::mt19937 random_{1};
};

TEST_F(Hvx, EveryInstructionHasAHandler) {
  for (const isa::OpInfo& info : isa::AllOps()) {
    EXPECT_EQ(FindHandler(info.op) != nullptr, info.unit == isa::Unit::kHvx) << info.name;
  }
}

TEST_F(Hvx, ResultsDoNotDependOnTheHostsSimd) {
  if (BestSimd() == Simd::kBaseline) GTEST_SKIP() << "this host has only the baseline";
  Registers& registers = rig_.thread.registers;
  std::ranges::generate(registers.r, std::ref(random_));
  for (Vector& q : registers.q) std::ranges::generate(q.bytes, [&] { return -(random_() % 2); });
  const Registers before = registers;
  for (const isa::OpInfo& info : isa::AllOps()) {
    if (info.unit != isa::Unit::kHvx || info.Is(isa::kLoad | isa::kStore | isa::kIeeeHvx)) continue;
    const uint32_t immediate = random_();
    const auto run = [&](Simd simd) {
      registers = before;
      RunDirectly(rig_.thread, info.op, simd, immediate);
      return registers;
    };
    const Registers baseline = run(Simd::kBaseline);
    const Registers best = run(BestSimd());
    EXPECT_TRUE(baseline.r == best.r && std::memcmp(&baseline.v, &best.v, sizeof(best.v)) == 0 &&
                std::memcmp(&baseline.q, &best.q, sizeof(best.q)) == 0)
        << info.name;
  }
}

// ---- Idioms whose meaning is known apart from the instructions that make them up.

TEST_F(Hvx, TwoMultipliesMakeA64BitProduct) {
  Must(Run("v3:2 = vmpye(v0.w,v1.uh); v3:2 += vmpyo(v0.w,v1.h)"));
  const auto product = [&](int i) { return int64_t{V<int32_t>(0)[i]} * V<int32_t>(1)[i]; };
  Expect(V<int32_t>(2), product);
  Expect(V<int32_t>(3), [&](int i) { return product(i) >> 32; });
}

TEST_F(Hvx, CarriesMakeA64BitSum) {
  Must(Run("v4.w,q0 = vadd(v0.w,v2.w):carry; v5.w = vadd(v1.w,v3.w,q0):carry"));
  const auto wide = [&](int low, int i) {
    return uint64_t{V<uint32_t>(low + 1)[i]} << 32 | V<uint32_t>(low)[i];
  };
  for (int i = 0; i < 32; ++i) EXPECT_EQ(wide(4, i), wide(0, i) + wide(2, i));
}

TEST_F(Hvx, ShuffleInterleavesAndDealUndoesIt) {
  Must(Run("v3:2 = vshuff(v1,v0,r0); v5:4 = vdeal(v3,v2,r0)", {-2u}));
  Expect(V<uint16_t>(2, 2), [&](int i) { return V<uint16_t>(i % 2)[i / 2]; });
  Expect(V(4, 2), [&](int i) { return V(0, 2)[i]; });
}

TEST_F(Hvx, EightLookUpsCoverATableOf256Bytes) {
  std::string code = "v4.b = vshuff(v0.b); v5.b = vshuff(v1.b); v3 = #0";
  for (int i = 0; i < 8; ++i) code += fmt::format("; v3.b |= vlut32(v2.b,v{}.b,#{})", 4 + i / 4, i);
  Must(Run(code));
  Expect(V(3), [&](int i) { return V(0, 2)[V(2)[i]]; });
}

TEST_F(Hvx, HistogramCountsEachGroupOfSixteenBytes) {
  std::ranges::copy(V(0), Memory(kData).begin());
  std::ranges::fill(V(0, 32), 0);
  Must(Run("{ v0.tmp = vmem(r0+#0); vhist }", {kData}));
  Expect(V<uint16_t>(0, 32), [&](int i) {
    return std::ranges::count(Memory(kData + i % 64 / 8 * 16, 16), i / 64 * 8 + i % 8);
  });
}

TEST_F(Hvx, QfloatWidensOntoItsOwnSourceAndNarrowsBack) {
  const auto halves = Tabulate<uint16_t>(64, [](int i) { return 0x3000 + 0x123 * i % 0x4000; });
  std::ranges::copy(halves, V<uint16_t>(0).begin());
  Must(Run("v1.h = vsplat(r0); v1:0.qf32 = vmpy(v0.hf,v1.hf); v0.hf = v1:0.qf32", {0x3c00}));
  EXPECT_THAT(V<uint16_t>(0), ElementsAreArray(halves));
}

// ---- Loads and stores.

TEST_F(Hvx, AlignedAccessesDropTheLowAddressBits) {
  std::ranges::copy(Counting(0, 256), Memory(kData, 256).begin());
  Must(Run("v0 = vmem(r0+#1); vmem(r0+#3) = v0", {kData + 37}));
  EXPECT_THAT(Memory(kData + 384), ElementsAreArray(Counting(128)));
  EXPECT_THAT(Memory(kData + 512), Each(0));
}

TEST_F(Hvx, UnalignedAccessesTouchOnlyTheirBytes) {
  std::ranges::copy(Counting(0, 256), Memory(kData, 256).begin());
  Must(Run("v0 = vmemu(r0+#0); vmemu(r1+#0) = v0", {kData + 37, kData + 1000}));
  Expect(Memory(kData + 896, 256), [](int i) { return i < 104 || i >= 232 ? 0 : i - 104 + 37; });
  // On a boundary they stay within one line, so the last of a mapping is in reach.
  Must(Run("vmemu(r0+#-1) = v0; v1 = vmemu(r0+#-1)", {kData + Rig::kDataBytes}));
  EXPECT_THAT(V(1), ElementsAreArray(Counting(37)));
}

TEST_F(Hvx, PostIncrementCountsVectorsOrTheModifiersBytes) {
  EXPECT_EQ(Must(Run("m0 = r1; vmem(r0++#2) = v0; vmem(r0++m0):nt = v1; v2 = vmem(r0++#-1);"
                     "p0 = cmp.eq(r0,r0); if (!p0) v3 = vmem(r0++#1)",
                     {kData, -256u})),
            kData - 128);
  EXPECT_THAT(V(2), ElementsAreArray(V(0)));
  EXPECT_THAT(Memory(kData + 256), ElementsAreArray(V(1)));
}

TEST_F(Hvx, MaskedStoresKeepTheOtherBytes) {
  Must(Run("q0 = vsetq(r1); if (q0) vmem(r0+#0) = v0; if (!q0) vmem(r0+#1) = v0", {kData, 5}));
  Expect(Memory(kData), [&](int i) { return i < 5 ? V(0)[i] : 0; });
  Expect(Memory(kData + 128), [&](int i) { return i < 5 ? 0 : V(0)[i]; });
}

TEST_F(Hvx, PacketsForwardCurTmpAndNewValues) {
  std::ranges::copy(Counting(0), Memory(kData).begin());
  const std::vector<uint8_t> old(V(2).begin(), V(2).end());
  Must(
      Run("{ v0.cur = vmem(r0+#0); v1.b = vadd(v0.b,v0.b); vmem(r0+#1) = v1.new }\n"
          "{ v2.tmp = vmem(r0+#1); v3.b = vadd(v2.b,v0.b) }",
          {kData}));
  Expect(V(3), [](int i) { return 3 * i; });
  EXPECT_THAT(V(2), ElementsAreArray(old));
}

// ---- Gather and scatter: r0 is the region, r1 its last byte and r2 the destination.

constexpr std::string_view kGather =
    "m0 = r1\n{ vtmp.h = vgather(r0,m0,v0.h).h; vmem(r2+#0) = vtmp.new }";
constexpr std::string_view kScatter = "m0 = r1; vscatter(r0,m0,v0.w).w += v1";

TEST_F(Hvx, GatherReadsAnyOffsetAndDropsThoseOutsideItsRegion) {
  std::ranges::copy(Counting(0, 256), Memory(kVtcm, 256).begin());
  std::ranges::fill(Memory(kVtcm + 1024), 7);
  std::ranges::copy(Tabulate<uint16_t>(64, [](int i) { return 2 + 5 * i; }),
                    V<uint16_t>(0).begin());
  Must(Run(kGather, {kVtcm, 255, kVtcm + 1024}));
  Expect(Memory(kVtcm + 1024), [](int i) {
    const int offset = 2 + 5 * (i / 2) + i % 2;
    return offset < 256 ? offset : 7;
  });
}

TEST_F(Hvx, ScatterAccumulatesLanesThatCollide) {
  std::ranges::fill(Memory(kVtcm), 0);
  std::ranges::copy(Tabulate<uint32_t>(32, [](int i) { return i; }), V<uint32_t>(0).begin());
  Must(Run(std::string(kScatter) + "; vmem(r0+#0):scatter_release", {kVtcm, 15}));
  Expect(rig_.At<uint32_t>(kVtcm, 8), [&](int i) {
    const auto lanes = V<uint32_t>(1).subspan(4 * i, 4);
    return i < 4 ? std::accumulate(lanes.begin(), lanes.end(), 0u) : 0;
  });
}

TEST(HvxTiming, GatherTakesTimeForEachElement) {
  const auto cycles = [](int element_cycles) {
    Rig rig({}, "SM8550", {.hvx = {.element_cycles = element_cycles}});
    Must(rig.Run(kGather, {kVtcm, 255, kVtcm}));
    return rig.thread.now;
  };
  EXPECT_EQ(cycles(3) - cycles(1), 2 * 64u);
}

// ---- Strictness.

TEST(HvxRules, GatherAndScatterStayInVtcm) {
  EXPECT_ERROR(Rig().Run(kGather, {kData, 255, kVtcm}), "gather-outside-vtcm");
  EXPECT_ERROR(Rig().Run(kGather, {kVtcm, 255, kData}), "gather-outside-vtcm");
  EXPECT_ERROR(Rig().Run(kGather, {kVtcm, Rig::kVtcmBytes, kVtcm}), "gather-outside-vtcm");
  EXPECT_ERROR(Rig().Run(kScatter, {kData, 255}), "scatter-outside-vtcm");
  EXPECT_ERROR(Rig().Run(kScatter, {kVtcm, UINT32_MAX}), "scatter-outside-vtcm");
}

constexpr std::string_view kIeeeProduct = "v1:0 = #0; v1:0.sf = vmpy(v2.hf,v3.hf)";

TEST(HvxRules, IeeeInstructionsStopByName) {
  const std::string error = test::ErrorOf(Rig().Run(kIeeeProduct));
  EXPECT_THAT(error, testing::HasSubstr("ieee-hvx"));
  EXPECT_THAT(error, testing::HasSubstr("V6_vmpy_sf_hf"));
}

TEST(HvxRules, IeeeInstructionsGiveGarbageWhenHazardsCarryOn) {
  Rig rig({.stop_on_hazard = false});
  Must(rig.Run(kIeeeProduct));
  EXPECT_THAT(rig.thread.registers.v[0].bytes, Each(kPoisonByte));
  EXPECT_THAT(rig.thread.registers.v[1].bytes, Each(kPoisonByte));
}

}  // namespace
}  // namespace hexkiln::emulator::hvx
