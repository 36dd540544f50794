#include <random>

#include "emulator/dma/descriptor.h"
#include "emulator/rig.h"
#include "support/results.h"

namespace hexkiln::emulator::dma {
namespace {

using test::Must;
using test::Rig;
using Bytes = std::vector<uint8_t>;

constexpr uint32_t kFirst = Rig::kData;  // descriptors
constexpr uint32_t kSecond = kFirst + 32;
constexpr uint32_t kThird = kFirst + 64;
constexpr uint32_t kDdr = Rig::kData + (1 << 20);
constexpr uint32_t kOtherDdr = Rig::kData + (2 << 20);
constexpr uint32_t kVtcm = Rig::kVtcm;
constexpr uint32_t kOtherVtcm = Rig::kVtcm + (1 << 20);

constexpr uint32_t kTwoD = 1 << 24;
constexpr uint32_t kBypassDestination = 1 << 28;
constexpr uint32_t kBypassSource = 1 << 29;
constexpr uint32_t kOrdered = 1 << 30;

constexpr std::string_view kStartAndWait = "dmstart(r0)\n r0 = dmwait";

DescriptorWords Linear(uint32_t from, uint32_t to, uint32_t bytes, uint32_t next = 0) {
  return {next, bytes, from, to};
}

DescriptorWords Rectangle(uint32_t from, uint32_t from_stride, uint32_t to, uint32_t to_stride,
                          uint32_t row_bytes, uint32_t rows) {
  return {0, kTwoD, from, to, 0, rows << 16 | row_bytes, to_stride << 16 | from_stride};
}

// Spins until the descriptor at the register is done.
std::string AwaitDone(std::string_view descriptor) {
  return fmt::format("1: r9 = memw({}+#4)\n p0 = cmp.gt(r9,#-1)\n if (p0) jump:t 1b\n", descriptor);
}

struct DmaRig : Rig {
  using Rig::Rig;

  void Put(uint32_t address, const DescriptorWords& words) {
    At<DescriptorWords>(address)[0] = words;
  }
  bool Done(uint32_t address) { return (At<uint32_t>(address + 4)[0] & kDoneBit) != 0; }

  Bytes Get(uint32_t address, uint32_t bytes) {
    const auto data = At<uint8_t>(address, bytes);
    return {data.begin(), data.end()};
  }

  Bytes Fill(uint32_t address, uint32_t bytes) {
    std::ranges::generate(At<uint8_t>(address, bytes), std::mt19937(address));
    return Get(address, bytes);
  }

  // Assembling takes a process, so each text is assembled once.
  Result<uint32_t> Go(std::string_view text, const std::vector<uint32_t>& arguments) {
    static std::map<std::string, std::vector<uint32_t>> assembled;
    auto& words = assembled[std::string(text)];
    if (words.empty()) words = test::Assemble(text);
    return Run(words, arguments);
  }

  Result<uint32_t> Copy(const DescriptorWords& words) {
    Put(kFirst, words);
    return Go(kStartAndWait, {kFirst});
  }

  double Nanoseconds(const DescriptorWords& words) {
    const Cycle start = thread.now;
    Must(Copy(words));
    return machine.clock().Nanoseconds(thread.now) - machine.clock().Nanoseconds(start);
  }
};

TEST(Dma, CopiesAnyBytesBetweenAnyMemories) {
  for (const uint32_t from : {kDdr + 1, kVtcm + 77}) {
    for (const uint32_t to : {kOtherDdr + 126, kOtherVtcm + 3}) {
      for (const uint32_t bytes : {1, 8191, 20001}) {
        DmaRig rig;
        const Bytes source = rig.Fill(from, bytes);
        Bytes expected = rig.Fill(to - 1, bytes + 2);
        std::ranges::copy(source, expected.begin() + 1);
        EXPECT_EQ(Must(rig.Copy(Linear(from, to, bytes))), 0);
        EXPECT_EQ(rig.Get(to - 1, bytes + 2), expected);
        EXPECT_TRUE(rig.Done(kFirst));
        EXPECT_EQ(rig.machine.memory().ddr_bytes(), bytes * ((from < kVtcm) + (to < kVtcm)));
      }
    }
  }
}

void ExpectRectangle(DmaRig& rig, const DescriptorWords& words, uint32_t from_stride,
                     uint32_t to_stride, uint32_t row_bytes, uint32_t rows) {
  const Bytes source = rig.Fill(words[2], from_stride * rows + row_bytes);
  Bytes expected = rig.Fill(words[3], to_stride * rows + 1);
  for (uint32_t row = 0; row < rows; ++row) {
    std::copy_n(&source[row * from_stride], row_bytes, &expected[row * to_stride]);
  }
  Must(rig.Copy(words));
  EXPECT_EQ(rig.Get(words[3], expected.size()), expected);
}

TEST(Dma, CopiesRectangles) {
  for (const auto [from_stride, to_stride, row_bytes, rows] : std::vector<std::array<uint32_t, 4>>{
           {131, 128, 97, 300}, {100, 100, 100, 200}, {0, 64, 64, 5}, {10000, 9001, 9000, 3}}) {
    DmaRig rig;
    ExpectRectangle(rig, Rectangle(kDdr + 5, from_stride, kVtcm, to_stride, row_bytes, rows),
                    from_stride, to_stride, row_bytes, rows);
  }
}

TEST(Dma, TakesWideFieldsFromV75) {
  const auto wide = [](uint32_t from_stride, uint32_t to_stride, uint32_t row_bytes,
                       uint32_t rows) {
    return DescriptorWords{
        0, kTwoD | to_stride, kDdr, kVtcm, 9, rows << 24 | row_bytes, from_stride << 8 | rows >> 8};
  };
  DmaRig rig({}, "SM8650");
  ExpectRectangle(rig, wide(70001, 66001, 66000, 2), 70001, 66001, 66000, 2);
  ExpectRectangle(rig, wide(7, 5, 3, 259), 7, 5, 3, 259);
  EXPECT_ERROR(DmaRig().Copy(wide(7, 5, 3, 259)), "type 9 is not known on v73");
}

TEST(Dma, SetsEachDoneBitOfAChainInItsTime) {
  DmaRig rig;
  const Bytes source = rig.Fill(kDdr, 100000);
  rig.Put(kFirst, Linear(kDdr, kVtcm, 100, kSecond));
  rig.Put(kSecond, Linear(kDdr + 100, kVtcm + 100, 99900));
  EXPECT_EQ(Must(rig.Go("dmstart(r0)\n r0 = dmpoll", {kFirst})), kFirst | 1);
  EXPECT_FALSE(rig.Done(kFirst));
  EXPECT_EQ(Must(rig.Go(AwaitDone("r0") + "r0 = dmpoll", {kFirst})), kSecond | 1);
  EXPECT_FALSE(rig.Done(kSecond));
  EXPECT_EQ(
      Must(rig.Go("1: r0 = dmpoll\n p0 = cmp.eq(r0,#0)\n if (!p0) jump:t 1b\n r0 = memub(r1+#200)",
                  {0, kVtcm})),
      source[200]);
  EXPECT_EQ(rig.Get(kVtcm, 100000), source);
}

// As llama.cpp does: never dmstart, and link to whatever came last, done or not.
TEST(Dma, LinksToARunningOrAFinishedTail) {
  DmaRig rig;
  const Bytes source = rig.Fill(kDdr, 3000);
  for (uint32_t i = 0; i < 3; ++i)
    rig.Put(kFirst + 32 * i, Linear(kDdr + 1000 * i, kVtcm + 1000 * i, 1000));
  const std::string code =
      "dmlink(r3,r0)\n dmlink(r0,r1)\n" + AwaitDone("r1") + "dmlink(r1,r2)\n" + AwaitDone("r2");
  Must(rig.Go(code, {kFirst, kSecond, kThird, kThird + 32}));
  EXPECT_EQ(rig.Get(kVtcm, 3000), source);
  EXPECT_EQ(rig.At<uint32_t>(kSecond)[0], kThird);
}

TEST(Dma, PausesAndResumes) {
  DmaRig rig;
  const Bytes source = rig.Fill(kDdr, 50000);
  rig.Put(kFirst, Linear(kDdr, kVtcm, 100, kSecond));
  rig.Put(kSecond, Linear(kDdr + 100, kVtcm + 100, 49900));
  const uint32_t paused =
      Must(rig.Go("dmstart(r0)\n" + AwaitDone("r0") + "r0 = dmpause", {kFirst}));
  rig.thread.now += 100000;
  EXPECT_EQ(Must(rig.Go("r0 = dmpoll", {})), 0);
  EXPECT_FALSE(rig.Done(kSecond));
  Must(rig.Go("dmresume(r0)\n r0 = dmwait", {paused}));
  EXPECT_EQ(rig.Get(kVtcm, 50000), source);
  EXPECT_EQ(Must(rig.Go("r0 = dmpause\n dmresume(r0)\n r0 = dmpoll", {})), 0);
}

// ---- Time.

TEST(DmaTime, HasAStartAndACostPerRow) {
  DmaRig rig;
  const Timing& timing = rig.machine.timing();
  EXPECT_NEAR(rig.Nanoseconds(Linear(kDdr, kVtcm, 1)), timing.dma.start_ns + 50, 30);
  const double solid = rig.Nanoseconds(Linear(kVtcm, kOtherVtcm, 64000));
  EXPECT_NEAR(solid, timing.dma.start_ns + 64000 / timing.dma.gb_per_s, 80);
  EXPECT_NEAR(rig.Nanoseconds(Rectangle(kVtcm, 128, kOtherVtcm, 64, 64, 1000)) - solid,
              1000 * timing.dma.row_cycles * 1e3 / timing.core.mhz, 30);
}

TEST(DmaTime, EnginesShareDdrEvenly) {
  constexpr uint32_t kBytes = 256 << 10;
  DmaRig rig;
  const double alone = rig.Nanoseconds(Linear(kDdr, kVtcm, kBytes));
  EXPECT_NEAR(kBytes / alone, 36, 2);
  rig.Put(kSecond, Linear(kOtherDdr, kOtherVtcm, kBytes));
  rig.Spawn(rig.Load(kStartAndWait), {kSecond});
  // The start is paid once.
  EXPECT_NEAR(rig.Nanoseconds(Linear(kDdr, kVtcm, kBytes)), alone + kBytes / 36.0,
              0.05 * 2 * alone);
}

TEST(DmaTime, VariesWithTheSeedAndOnlyWithIt) {
  const auto time = [](uint64_t seed) {
    return DmaRig({.seed = seed}).Nanoseconds(Linear(kDdr, kVtcm, 100));
  };
  EXPECT_EQ(time(1), time(1));
  EXPECT_NE(time(1), time(2));
  EXPECT_GT(time(1), time(0));
}

// ---- Rules.

TEST(DmaRules, BadDescriptorsAreFaults) {
  const auto with = [](DescriptorWords words, int index, uint32_t bits) {
    words[index] |= bits;
    return words;
  };
  const DescriptorWords linear = Linear(kDdr, kVtcm, 16);
  const DescriptorWords rectangle = Rectangle(kDdr, 16, kVtcm, 16, 16, 2);
  const std::pair<DescriptorWords, std::string> cases[] = {
      {Linear(kDdr, kVtcm, 0), "moves no bytes"},
      {Rectangle(kDdr, 16, kVtcm, 16, 16, 0), "moves no bytes"},
      {Rectangle(kDdr, 16, kVtcm, 8, 16, 2), "overwrite each other"},
      {Linear(0, kVtcm, 16), "one mapping"},
      {Linear(kDdr, kVtcm + Rig::kVtcmBytes - 8, 16), "one mapping"},
      {Rectangle(kDdr, 65535, kVtcm, 1, 1, 65535), "one mapping"},
      {with(linear, 1, 2 << 24), "neither 1-D nor 2-D"},
      {with(linear, 1, 1 << 26), "compression"},
      {with(rectangle, 4, 3), "type 3"},
      {with(rectangle, 7, 1), "offsets"},
      {with(linear, 0, kSecond + 4), "aligned to 16"},
      {with(linear, 0, 0x1000), "writable memory"},
      {with(linear, 0, kFirst), "never ends"},
  };
  for (const auto& [words, why] : cases) {
    EXPECT_THAT(test::ErrorOf(DmaRig({.stop_on_hazard = false}).Copy(words)),
                testing::AllOf(testing::HasSubstr("fault [dma-descriptor]"),
                               testing::HasSubstr(why), testing::HasSubstr("dmstart")));
  }
}

// Runs `code` with a long copy from DDR to VTCM at r0, a second descriptor at r1, and the first
// copy's source and destination in r2 and r3.
Result<uint32_t> BesideACopy(std::string_view code, uint32_t control = 0,
                             const DescriptorWords& second = Linear(kOtherDdr, kOtherVtcm, 16)) {
  DmaRig rig;
  rig.Put(kFirst, Linear(kDdr, kVtcm, 4096 | control));
  rig.Put(kSecond, second);
  return rig.Go(fmt::format("{}\n r0 = dmwait", code), {kFirst, kSecond, kDdr, kVtcm});
}

TEST(DmaRules, StartNeedsAnIdleEngine) {
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n dmstart(r1)"), "fault [dma-busy]");
  Must(BesideACopy("dmstart(r0)\n r4 = dmwait\n dmstart(r1)"));
}

TEST(DmaRules, LinkNeedsTheTrueTail) {
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n r4 = add(r1,#32)\n dmlink(r4,r1)"), "hazard [dma-link]");
}

TEST(DmaRules, ADescriptorIsReleasedAndThenLeftAlone) {
  EXPECT_ERROR(BesideACopy("memw(r0+#8) = r2\n dmstart(r0)"), "hazard [dma-unreleased]");
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n memw(r1+#4) = #8\n dmlink(r0,r1)"),
               "hazard [dma-unreleased]");
  Must(BesideACopy("memw(r0+#8) = r2\n release(r0):at\n dmstart(r0)"));
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n memw(r0+#12) = r2"), "changed before it was done");
}

TEST(DmaRules, DependentTransfersAreOrdered) {
  constexpr std::string_view kBoth = "dmstart(r0)\n dmlink(r0,r1)";
  EXPECT_ERROR(BesideACopy(kBoth, 0, Linear(kVtcm + 8, kOtherVtcm, 16)), "hazard [dma-overlap]");
  Must(BesideACopy(kBoth, 0, Linear(kVtcm + 8, kOtherVtcm, 16 | kOrdered)));
  EXPECT_ERROR(DmaRig().Copy(Linear(kVtcm, kVtcm + 8, 16)), "overwrites its own source");
}

TEST(DmaRules, MemoryInTransitIsNotTouched) {
  for (const std::string_view touch :
       {"v0 = vmem(r3+#1)", "r4 = memw(r3+#0)", "memw(r2+#0) = #1"}) {
    EXPECT_THAT(test::ErrorOf(BesideACopy(fmt::format("dmstart(r0)\n {}", touch))),
                testing::HasSubstr("hazard [unfinished-dma]"));
    Must(BesideACopy(fmt::format("dmstart(r0)\n {} {}", AwaitDone("r0"), touch)));
  }
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n r4 = memw(r3+#0)\n dmlink(r0,r1)"),
               "hazard [unfinished-dma]");
  // Having waited long enough is not the same as having checked.
  EXPECT_ERROR(BesideACopy("dmstart(r0)\n loop0(1f,#500)\n 1: { r4 = mpyi(r4,r4); nop }:endloop0\n "
                           "r4 = memw(r3+#0)"),
               "hazard [unfinished-dma]");
}

TEST(DmaRules, BypassingTheCacheNeedsMaintenance) {
  constexpr std::string_view kWrite = "memw(r2+#0) = #1\n";
  Must(BesideACopy(fmt::format("{} dmstart(r0)", kWrite)));
  EXPECT_ERROR(BesideACopy(fmt::format("{} dmstart(r0)", kWrite), kBypassSource),
               "hazard [cache-not-cleaned]");
  Must(BesideACopy(fmt::format("{} dccleana(r2)\n dmstart(r0)", kWrite), kBypassSource));
  EXPECT_ERROR(BesideACopy("r4 = memw(r2+#0)\n dmstart(r1)\n r4 = dmwait\n r4 = memw(r2+#0)", 0,
                           Linear(kVtcm, kDdr, 16 | kBypassDestination)),
               "hazard [cache-not-invalidated]");
}

TEST(DmaRules, MemoryThatGoesAwayInTransitIsAFault) {
  DmaRig rig;
  rig.Put(kFirst, Linear(kDdr, kVtcm, 4096));
  Must(rig.Go("dmstart(r0)", {kFirst}));
  rig.machine.memory().Unmap(kVtcm);
  EXPECT_ERROR(rig.Go("r0 = dmwait", {}), "fault [unmapped]");
}

}  // namespace
}  // namespace hexkiln::emulator::dma
