#pragma once

#include "host/tensor_file.h"

namespace hexkiln::doctor {

// Twenty times fp16's rounding of one value, and more than a step of the probe's quantized output.
inline constexpr double kDefaultTolerance = 0.01;

// The largest difference, as a share of the largest magnitude in `expected`; an error if that is
// beyond `tolerance`. Booleans and integers of 32 bits or more are labels, and must be equal.
Result<double> Compare(const host::Tensor& actual, const host::Tensor& expected, double tolerance);

}  // namespace hexkiln::doctor
