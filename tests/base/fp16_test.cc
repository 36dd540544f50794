#include "base/fp16.h"

#include <gtest/gtest.h>

#include <cmath>

namespace hexkiln {
namespace {

TEST(Fp16, KnownValues) {
  EXPECT_EQ(HalfToFloat(0x3c00), 1.0f);
  EXPECT_EQ(HalfToFloat(0x8001), -0x1p-24f);
  EXPECT_EQ(HalfToFloat(0x7bff), kMaxHalf);
  EXPECT_EQ(HalfToFloat(0xfc00), -INFINITY);
  EXPECT_EQ(FloatToHalf(65520.0f), 0x7c00);
  EXPECT_TRUE(std::isnan(HalfToFloat(FloatToHalf(NAN))));
}

TEST(Fp16, RoundsToNearestEvenBetweenEveryPairOfNeighbours) {
  for (uint16_t low = 0; low < 0x7bff; ++low) {
    const float middle = (HalfToFloat(low) + HalfToFloat(low + 1)) / 2;
    ASSERT_EQ(FloatToHalf(HalfToFloat(low)), low);
    ASSERT_EQ(FloatToHalf(std::nextafter(middle, 0.0f)), low);
    ASSERT_EQ(FloatToHalf(middle), low + (low & 1));
    ASSERT_EQ(FloatToHalf(-std::nextafter(middle, INFINITY)), 0x8000 | (low + 1));
  }
}

}  // namespace
}  // namespace hexkiln
