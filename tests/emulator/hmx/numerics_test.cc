// The arithmetic of the matrix unit, against plain references.
#include <cmath>
#include <random>

#include "emulator/hmx/float_accumulator.h"
#include "emulator/hmx/integer_read_out.h"

namespace hexkiln::emulator::hmx {
namespace {

using target::Arch;
using Halves = std::array<uint16_t, kHalfElements>;

constexpr uint16_t kOne = 0x3c00;

const uint8_t* Bytes(const Halves& tile) { return reinterpret_cast<const uint8_t*>(tile.data()); }

BiasTable Splat(uint32_t low, uint32_t high = 0) {
  BiasTable table;
  table.low.fill(low);
  table.high.fill(high);
  return table;
}

Halves ReadOut(const FloatAccumulator& accumulator, const BiasTable& table = Splat(kOne),
               OutputRange range = {}) {
  Halves out;
  accumulator.ReadOut(DecodeFloatBias(table, Arch::kV73), range,
                      reinterpret_cast<uint8_t*>(out.data()));
  return out;
}

Halves RandomHalves(std::mt19937& random, float lowest = -1) {
  Halves tile;
  for (uint16_t& half : tile)
    half = FloatToHalf(std::uniform_real_distribution(lowest, 1.0f)(random));
  return tile;
}

// The first element of a product, given the first row and the first column.
uint16_t Dot(FloatAccumulator& accumulator, const std::vector<uint16_t>& row,
             const std::vector<uint16_t>& column, const BiasTable& table = Splat(kOne),
             OutputRange range = {}) {
  Halves a{};
  Halves w{};
  for (int k = 0; k < std::ssize(row); ++k) {
    a[HalfIndex(0, k)] = row[k];
    w[HalfIndex(k, 0)] = column[k];
  }
  accumulator.Clear();
  accumulator.Multiply(Bytes(a), Bytes(w));
  return ReadOut(accumulator, table, range)[0];
}

// Random products in float64, beside an accumulator of each numerics.
struct Comparison {
  Comparison(int tiles, float lowest, Arch arch = Arch::kV73) {
    const auto exact_sums = MakeExactAccumulator(arch);
    const auto fast_sums = MakeFastAccumulator(BestKernels());
    std::mt19937 random(tiles);
    for (int tile = 0; tile < tiles; ++tile) {
      const Halves a = RandomHalves(random, lowest);
      const Halves w = RandomHalves(random, lowest);
      exact_sums->Multiply(Bytes(a), Bytes(w));
      fast_sums->Multiply(Bytes(a), Bytes(w));
      Add(a, w);
    }
    exact = ReadOut(*exact_sums);
    fast = ReadOut(*fast_sums);
  }

  void Add(const Halves& a, const Halves& w) {
    double weights[kHalfElements];
    std::ranges::transform(w, weights, HalfToFloat);
    for (int r = 0; r < kHalfRows; ++r) {
      for (int k = 0; k < kChannels; ++k) {
        const double value = HalfToFloat(a[HalfIndex(r, k)]);
        for (int c = 0; c < kColumns; ++c) {
          sum[HalfIndex(r, c)] += value * weights[HalfIndex(k, c)];
          magnitude[HalfIndex(r, c)] += std::abs(value * weights[HalfIndex(k, c)]);
        }
      }
    }
  }

  void ExpectWithinTolerance(const Halves& got) const {
    for (int i = 0; i < kHalfElements; ++i) {
      ASSERT_NEAR(HalfToFloat(got[i]), sum[i],
                  0x1p-10 * std::abs(sum[i]) + 0x1p-18 * magnitude[i] + 0x1p-24);
    }
  }

  double sum[kHalfElements] = {};
  double magnitude[kHalfElements] = {};
  Halves exact;
  Halves fast;
};

TEST(FloatSums, BothNumericsStayWithinToleranceOfFloat64) {
  for (const Arch arch : {Arch::kV73, Arch::kV79}) {
    const Comparison comparison(3, -1, arch);
    comparison.ExpectWithinTolerance(comparison.exact);
    comparison.ExpectWithinTolerance(comparison.fast);
  }
}

TEST(FloatSums, SlowLongSumsStayWithinTolerance) {
  for (const float lowest : {-1.0f, 0.0f}) {
    const Comparison comparison(8192 / kChannels + 1, lowest);
    comparison.ExpectWithinTolerance(comparison.exact);
    comparison.ExpectWithinTolerance(comparison.fast);
  }
}

// The figures in docs/emulator.md.
TEST(FloatSums, SlowFastAndExactRarelyDifferAndThenByLittle) {
  int outputs = 0;
  int different = 0;
  int exact_misrounded = 0;
  for (const int tiles : {1, 2, 4, 8, 16, 24, 32, 64}) {
    const Comparison comparison(tiles, -1);
    for (int i = 0; i < kHalfElements; ++i, ++outputs) {
      const double exact = HalfToFloat(comparison.exact[i]);
      // One last place, or near zero the noise of the sum.
      ASSERT_NEAR(HalfToFloat(comparison.fast[i]), exact,
                  0x1p-10 * std::abs(exact) + 0x1p-22 * comparison.magnitude[i]);
      different += comparison.fast[i] != comparison.exact[i];
      exact_misrounded += comparison.exact[i] != FloatToHalf(comparison.sum[i]);
    }
  }
  RecordProperty("different", different);
  RecordProperty("exact_misrounded", exact_misrounded);
  EXPECT_GT(different, 0);
  EXPECT_LT(different, outputs / 100);
  EXPECT_LT(exact_misrounded, outputs / 100);
}

// Products 24 binades below the largest of their group survive only as a sticky bit.
TEST(ExactSums, AlignProductsWithinGroupsOfFourOrEight) {
  const uint16_t big = FloatToHalf(1024);
  const uint16_t minus_big = FloatToHalf(-1024);
  const uint16_t small = FloatToHalf(0x1p-10f);
  const auto dot = [](Arch arch, const std::vector<uint16_t>& row, uint16_t weight) {
    return HalfToFloat(Dot(*MakeExactAccumulator(arch), row, std::vector(row.size(), weight)));
  };
  const uint16_t tiny = FloatToHalf(0x1p-20f);
  // onnxsim's probe, which needs 20 bits.
  EXPECT_EQ(dot(Arch::kV73, {big, minus_big, small}, kOne), 0x1p-10f);
  // The sticky bit has the weight 2^(8 - 22), and the adder doubles it.
  EXPECT_EQ(dot(Arch::kV73, {big, minus_big, tiny}, kOne), 0x1p-13f);
  // In a group of its own, it meets a sum that has been shifted up by two bits.
  EXPECT_EQ(dot(Arch::kV73, {big, minus_big, 0, 0, tiny}, kOne), 0x1p-15f);
  EXPECT_EQ(dot(Arch::kV79, {big, minus_big, 0, 0, tiny}, kOne), 0x1p-13f);
}

class EachNumerics : public testing::TestWithParam<int> {
 protected:
  // The read-out of one value.
  float Through(float value, uint32_t low, uint32_t high = 0, OutputRange range = {}) {
    return DecodeHalf(Dot(*sums_, {FloatToHalf(value)}, {kOne}, Splat(low, high), range));
  }

  std::unique_ptr<FloatAccumulator> sums_ =
      GetParam() == 0 ? MakeExactAccumulator(Arch::kV73)
                      : MakeFastAccumulator(GetParam() == 1 ? PortableKernels() : BestKernels());
};
INSTANTIATE_TEST_SUITE_P(ExactPortableBest, EachNumerics, testing::Range(0, 3));

TEST_P(EachNumerics, EveryBitPatternSurvivesTheIdentity) {
  Halves identity{};
  for (int i = 0; i < kChannels; ++i) identity[HalfIndex(i, i)] = kOne;
  for (const int first : {0, 0x400, 0x7400, 0x7800, 0x7c00, 0x8001, 0xfc00}) {
    Halves values;
    std::iota(values.begin(), values.end(), first);
    sums_->Clear();
    sums_->Multiply(Bytes(values), Bytes(identity));
    EXPECT_EQ(ReadOut(*sums_), values) << first;
  }
}

TEST_P(EachNumerics, HasNoInfinity) {
  EXPECT_EQ(Dot(*sums_, {0x7c00}, {0x3800}), 0x7800);  // 65536 / 2
  EXPECT_EQ(Dot(*sums_, {0x7fff}, {0}), 0);
  EXPECT_EQ(Dot(*sums_, {0x7bff}, {0x4400}), 0x7fff);
  EXPECT_EQ(Dot(*sums_, {0x7bff}, {0xffff}), 0xffff);
  EXPECT_EQ(Dot(*sums_, {0x7bff}, {0x4400}, Splat(kOne), {-kMaxHalf, kMaxHalf}), 0x7bff);
}

TEST_P(EachNumerics, ZeroIsPositiveUnlessItUnderflowed) {
  EXPECT_EQ(Dot(*sums_, {0xbc00, kOne}, {kOne, kOne}), 0);
  EXPECT_EQ(Dot(*sums_, {0x8000}, {kOne}, Splat(0x8000'bc00)), 0);
  EXPECT_EQ(Dot(*sums_, {0x8001}, {0x0001}), 0x8000);
}

TEST_P(EachNumerics, RoundsOnceToEven) {
  const uint16_t half_place = FloatToHalf(0x1p-11f);
  EXPECT_EQ(Dot(*sums_, {kOne, half_place}, {kOne, kOne}), kOne);
  EXPECT_EQ(Dot(*sums_, {kOne + 1, half_place}, {kOne, kOne}), kOne + 2);
  EXPECT_EQ(Dot(*sums_, {kOne, half_place, FloatToHalf(0x1p-20f)}, {kOne, kOne, kOne}), kOne + 1);
}

TEST_P(EachNumerics, KeepsFifteenBitsBeforeTheOutputBias) {
  const uint16_t got = Dot(*sums_, {kOne, FloatToHalf(0x1p-18f)}, {kOne, kOne}, Splat(0xbc00'3c00));
  EXPECT_EQ(HalfToFloat(got), 0x1p-14f);
}

TEST_P(EachNumerics, AppliesEachFieldOfTheBiasTable) {
  constexpr uint32_t kTwicePlusTen = 0x4900'4000;
  constexpr uint32_t kMinusThree = 0xc200'0000;
  constexpr uint32_t kNegate = 1 << 10;
  for (const float value : {-4.0f, 1.0f, 3.0f, 8.0f}) {
    const float x = value - 3;
    const float shaped[] = {x, std::min(x, 0.0f), std::max(x, 0.0f), std::abs(x)};
    for (uint32_t shape = 0; shape < 4; ++shape) {
      const uint32_t high = kMinusThree | shape << 8;
      EXPECT_EQ(Through(value, kTwicePlusTen, high), 2 * shaped[shape] + 10);
      EXPECT_EQ(Through(value, kTwicePlusTen, high | kNegate), -2 * shaped[shape] + 10);
    }
  }
  EXPECT_EQ(Through(5, 0), 0);
  EXPECT_EQ(Through(-5, kOne, 0, {.lowest = 0}), 0);
}

TEST_P(EachNumerics, UsesTheExtraMantissaBits) {
  EXPECT_EQ(Through(1, 0xbc00'3c00, 3), 3 * 0x1p-14f);
  EXPECT_EQ(Through(-1, 0x3c00'3c00, 5 << 4), 5 * 0x1p-14f);
  EXPECT_EQ(Through(-1, kOne, 0x3c00'0000 | 7 << 11), 7 * 0x1p-15f);
}

TEST(HostKernels, AllGiveTheSameBits) {
  if (&BestKernels() == &PortableKernels()) GTEST_SKIP() << "this host has only the portable ones";
  std::mt19937 random(1);
  for (const uint16_t mask : {0xffff, 0xbfff, 0x87ff}) {
    Halves a;
    Halves w;
    BiasTable table;
    for (Halves* tile : {&a, &w}) std::ranges::generate(*tile, [&] { return random() & mask; });
    std::fill_n(a.begin(), 300, 0);
    for (auto* words : {&table.low, &table.high}) {
      std::ranges::generate(*words, [&] { return random() & mask * 0x10001u; });
    }
    const auto run = [&](const HostKernels& kernels) {
      const auto floats = MakeFastAccumulator(kernels);
      IntegerSums integers{};
      for (int i = 0; i < 2; ++i) {
        floats->Multiply(Bytes(a), Bytes(w));
        kernels.multiply_bytes(Bytes(a), Bytes(w), integers.data());
      }
      return std::pair(ReadOut(*floats, table), integers);
    };
    EXPECT_EQ(run(BestKernels()), run(PortableKernels()));
  }
}

// Two rows of the first column.
std::array<uint8_t, 2> ReadOutRows(int32_t first, int32_t second, uint32_t low, int32_t input,
                                   IntegerConversion conversion) {
  IntegerSums sums{};
  sums[0] = first;
  sums[kColumns] = second;
  Tile tile;
  ReadOutIntegers(sums, Splat(low, input), conversion, tile);
  return {tile[0], tile[kColumns]};
}

int ReadOutByte(int32_t sum, uint32_t low, IntegerConversion conversion = {.saturate = true}) {
  return ReadOutRows(sum, 0, low, 0, conversion)[0];
}

// What onnxsim measured: the low half is an fp16 scale over 512, bit 22 rounds, and the sum is
// first cut to four bits below the output's last.
TEST(IntegerReadOut, RequantisesAsMeasuredOnAChip) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const uint16_t scale = 0x2000 + random() % 0x3000;
    const int zero_point = random() % 256;
    const double step = std::exp2(5 - std::ilogb(HalfToFloat(scale)));
    const auto sum = static_cast<int32_t>(step * (static_cast<int>(random() % 8000) - 4000));
    const int32_t extra = random() % static_cast<int>(step);
    const double ideal = sum * double{HalfToFloat(scale)} / 512 + zero_point + 0.5;
    EXPECT_EQ(ReadOutRows(sum - 77, 0, scale | 1 << 22 | zero_point << 23, extra + 77,
                          {.saturate = true})[0],
              std::clamp(std::floor(ideal), 0.0, 255.0));
  }
}

TEST(IntegerReadOut, SaturatesOrWraps) {
  for (const int32_t sum : {256, 511, 512, 1025, INT32_MAX, -1, -513, INT32_MIN}) {
    EXPECT_EQ(ReadOutByte(sum, 0x6000), sum < 0 ? 0 : 255) << sum;
    EXPECT_EQ(ReadOutByte(sum, 0x6000, {}), sum & 0xff) << sum;
    EXPECT_EQ(ReadOutByte(sum, 0x6000 | 3 << 23, {}), (sum + int64_t{3}) & 0xff) << sum;
  }
}

TEST(IntegerReadOut, ShapesAndNegatesByOnesComplement) {
  constexpr uint32_t kCentred = 0x6000 | 100 << 23;
  constexpr uint32_t kNegate = 1 << 15;
  const int expected[][4] = {
      {107, 93, 92, 106}, {100, 93, 100, 106}, {107, 100, 92, 100}, {107, 106, 92, 93}};
  for (uint32_t shape = 0; shape < 4; ++shape) {
    const uint32_t low = kCentred | shape << 17;
    EXPECT_THAT(expected[shape], testing::ElementsAre(ReadOutByte(7, low), ReadOutByte(-7, low),
                                                      ReadOutByte(7, low | kNegate),
                                                      ReadOutByte(-7, low | kNegate)));
    EXPECT_EQ(ReadOutByte(0, low | kNegate), 100);
  }
}

TEST(IntegerReadOut, OnlyCvtSetsAStickyBit) {
  // 21 sixteenths times 1.5 falls just short of 2; half a sixteenth more reaches it.
  EXPECT_EQ(ReadOutByte(21, 0x5200), 1);
  EXPECT_EQ(ReadOutByte(21, 0x5200, {.saturate = true, .sticky = true}), 2);
}

TEST(IntegerReadOut, JoinsTwoRowsIntoHalfwords) {
  const auto halfword = [](int32_t low_row, int32_t high_row, uint32_t low, bool saturate = true) {
    const auto bytes =
        ReadOutRows(low_row, high_row, low, 0, {.halfwords = true, .saturate = saturate});
    return bytes[0] | bytes[1] << 8;
  };
  EXPECT_EQ(halfword(0x3ff, 40000, 0x4000), 40003);
  EXPECT_EQ(halfword(0, 1001, 0x3e00), 750);
  EXPECT_EQ(halfword(0, 1001, 0x3e00 | 1 << 22), 751);
  EXPECT_EQ(halfword(0, 40000, 0x4000 | 0x80 << 23), 40009);
  EXPECT_EQ(halfword(0, 70000, 0x4000), 65535);
  EXPECT_EQ(halfword(0, -5, 0x4000), 0);
  EXPECT_EQ(halfword(0, -5, 0x4000, false), 65531);
}

}  // namespace
}  // namespace hexkiln::emulator::hmx
