// Matrix products on HMX, between tiles in VTCM.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "kernels/tiles.h"

namespace hexkiln::kernels {

// No HMX operand may straddle a page, and this is the smallest that VTCM is known to be mapped in.
inline constexpr int kHmxWindowBytes = 256 << 10;

inline constexpr int kBiasTableBytes = 256;

// Sets one column of a bias table that starts as zeros: out = sum * scale + bias. Both keep at
// least 15 significant bits. False if one is beyond the range of fp16.
//
// With a ceiling, out = min(sum * scale + bias, ceiling), to 15 bits of its distance from that.
bool SetBiasColumn(std::span<uint8_t, kBiasTableBytes> table, int column, float scale, float bias,
                   std::optional<float> ceiling = {});

// out = (a * b + addend * factor) * scale + bias, for m x n tiles that are each k tiles deep.
//
// Arguments: a, b, bias tables, out, and perhaps the addend and one tile of factors. The tiles
// along k are consecutive, in both a and b.
struct GemmKernel {
  int m = 1;
  int n = 1;
  int k = 1;
  int a_row_stride = 0;
  int a_col_stride = 0;  // not 0 if each column of the output has its own part of a
  int b_col_stride = 0;
  int table_stride = 0;  // 0 if all columns share one table
  Strides out = {};
  std::optional<Strides> addend;
  bool relu = false;
  // A sum that is too deep for one call stays in the accumulator from one to the next.
  bool starts_sum = true;
  bool ends_sum = true;

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

}  // namespace hexkiln::kernels
