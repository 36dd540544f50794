// What convolution and pooling need of HVX. An image is a matrix whose rows are positions and whose
// columns are channels.
#pragma once

#include <string>
#include <vector>

#include "kernels/layout.h"

namespace hexkiln::kernels {

// Builds tile vectors from any two rows each, and does the same for the next columns of tiles.
//
// Arguments: the target, then the sources, whose tiles along a row are consecutive.
struct GatherKernel {
  static constexpr int kMaxSources = 5;

  // In bytes from an argument: a vector, and 2 more for its second row.
  struct Row {
    int source = -1;  // -1 for a row of `fill`
    int offset = 0;

    auto operator<=>(const Row&) const = default;
  };
  struct Move {
    std::array<Row, 2> rows;
    int to;
  };

  std::vector<Move> moves;
  int columns;
  int to_col_stride;
  uint16_t fill;

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

// Each tile of the output is the maximum of `taps` consecutive tiles. Arguments: out, windows.
struct MaximumKernel {
  Extent extent;
  int taps;
  int from_row_stride;
  Strides to;

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

// Turns rows that start `first` elements into their pitch into fp16 rows with zeros around them.
//
// Arguments: to, from.
struct PadRowsKernel {
  RowMajor from;
  int first;
  int count;  // of the elements that are kept

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

// Makes an image of few channels into one whose channels are (channel, tap along x), and which
// has a position for each output along x, in whole tiles.
//
// Arguments: tiles; fp16 rows that begin with their padding, channel after channel.
struct FoldKernel {
  int channels;
  int rows;
  int tiles_per_row;
  int taps;
  int stride;  // 1 or 2
  int dilation;

  // In elements: how much of a row it reads.
  int pitch() const;

  std::string Name() const;
  Result<jit::Compiled> Emit() const;
};

}  // namespace hexkiln::kernels
