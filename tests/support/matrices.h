// Matrices of halves, and the naive product that GEMM is judged by.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "base/fp16.h"

namespace hexkiln::test {

// Values that fp16 holds exactly, from -limit to limit.
inline std::vector<float> RandomHalves(size_t count, unsigned seed, float limit = 1) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) {
    value = HalfToFloat(FloatToHalf(limit * (static_cast<float>(random() >> 8) * 0x1p-23f - 1)));
  }
  return values;
}

struct Product {
  int m;
  int n;
  int k;
  std::vector<float> a = RandomHalves(m * k, m + k);
  std::vector<float> b = RandomHalves(k * n, 7 * k + n);
  std::vector<float> bias = {};

  // Checks every element, or with a `step` every so many.
  testing::AssertionResult Matches(std::span<const float> c, int step = 1) const {
    for (int i = 0; i < m * n; i += step) {
      double sum = bias.empty() ? 0 : bias[i % n];
      double magnitudes = 0;
      for (int j = 0; j < k; ++j) {
        const double term = double{a[i / n * k + j]} * b[j * n + i % n];
        sum += term;
        magnitudes += std::abs(term);
      }
      if (!(std::abs(c[i] - sum) <= 0x1p-10 * std::abs(sum) + 0x1p-18 * magnitudes + 0x1p-24)) {
        return testing::AssertionFailure() << m << "x" << n << "x" << k << ": element " << i
                                           << " is " << c[i] << ", not " << sum;
      }
    }
    return testing::AssertionSuccess();
  }
};

}  // namespace hexkiln::test
