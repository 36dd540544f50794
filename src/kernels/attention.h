// The softmax of attention. Scores are held transposed, a row per key and a column per query, so
// that no reduction crosses lanes and HMX can divide by the sums as it scales its columns.
#pragma once

#include <string>

#include "kernels/tiles.h"

namespace hexkiln::kernels {

// Turns scores, in units of ln 2, into powers that are not normalised, and writes a bias table per
// 32 queries that normalises them. Arguments: powers, tables, scores; both matrices are whole
// columns of tiles, one after another.
struct AttentionSoftmaxKernel {
  int keys;
  int queries;
  bool masked = false;

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

}  // namespace hexkiln::kernels
