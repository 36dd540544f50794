#include "graph/shapes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace hexkiln::graph {
namespace {

// Where each element is, in row-major order.
std::vector<int64_t> Offsets(const Shape& shape, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = finer;
  }
  return offsets;
}

Shape RandomShapeOf(int64_t count, std::mt19937& random) {
  Shape shape(1 + random() % 4, 1);
  for (const int64_t prime : {2, 3}) {
    for (; count % prime == 0; count /= prime) shape[random() % shape.size()] *= prime;
  }
  return shape;
}

TEST(Restride, FindsStridesExactlyWhenThereAreAny) {
  std::mt19937 random(1);
  int found = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Shape shape = RandomShapeOf(24, random);
    const Shape new_shape = RandomShapeOf(24, random);
    Shape strides = RowMajorStrides(shape);
    strides[random() % shape.size()] *= static_cast<int>(random() % 4) - 1;
    const std::vector<int64_t> offsets = Offsets(shape, strides);

    // The only candidate: one step along each new axis.
    Shape steps = RowMajorStrides(new_shape);
    for (int64_t& step : steps) step = offsets[step % 24];
    const std::optional<Shape> result = Restride(shape, strides, new_shape);
    ASSERT_EQ(result.has_value(), Offsets(new_shape, steps) == offsets) << "trial " << trial;
    if (result) ASSERT_EQ(Offsets(new_shape, *result), offsets) << "trial " << trial;
    found += result.has_value();
  }
  EXPECT_GT(found, 200);
  EXPECT_LT(found, 800);
}

TEST(Broadcast, IndicesAgreeWithStrides) {
  const Shape to = {2, 3, 4};
  for (const Shape& from : {Shape{}, {4}, {3, 1}, {2, 1, 4}, {1, 3, 1}, to}) {
    const std::vector<int64_t> offsets = Offsets(to, BroadcastStrides(from, to));
    for (int64_t i = 0; i < 24; ++i) EXPECT_EQ(BroadcastIndex(from, to, i), offsets[i]);
  }
}

TEST(Broadcast, OneYieldsToAnySizeAndNoOtherDoes) {
  EXPECT_EQ(BroadcastShapes(Shape{1, 3, 1}, Shape{5, 0, 1, 2}).value(), (Shape{5, 0, 3, 2}));
  EXPECT_FALSE(BroadcastShapes(Shape{0}, Shape{2}).has_value());
}

}  // namespace
}  // namespace hexkiln::graph
