// Primitives as calls of the dense kernels, for folding them on the host or running them on the
// DSP.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "graph/function.h"

namespace hexkiln::graph {

// Empty for a type that the dense kernels lack.
std::optional<protocol::Element> ElementOf(DataType type);

struct DenseCall {
  struct Input {
    int index;  // among the op's inputs
    int64_t offset = 0;
  };

  // In the order of protocol::DenseKernel.
  std::variant<protocol::CopyParameters, protocol::MapParameters, protocol::GatherParameters,
               protocol::RowParameters>
      parameters;
  int64_t out_offset = 0;  // in bytes, like the inputs'
  std::vector<Input> inputs;

  protocol::DenseKernel kernel() const {
    return static_cast<protocol::DenseKernel>(parameters.index());
  }
  std::span<const uint8_t> parameter_bytes() const;
};

// Whether the op is a View, a Concat, a Gather or a Map of one step.
bool HasDenseCalls(const Op& op);

bool OnlyMovesElements(const Op& op);

// For those, and for a Softmax, a Mask or a Norm. `stored` has the type that each input is stored
// as. An op that only moves elements needs all its data in the type `out`.
std::vector<DenseCall> DenseCalls(const Function& function, const Op& op,
                                  std::span<const DataType> stored, DataType out);

}  // namespace hexkiln::graph
