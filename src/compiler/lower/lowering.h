// From a function's primitives to tasks: a Lower for each, in a file per family.
#pragma once

#include "compiler/lower/tensor_store.h"

namespace hexkiln::compiler {

struct Lowering {
  const graph::Function& function;
  TaskWriter& writer;
  TensorStore& store;
  uint32_t vtcm_bytes;

  const graph::Tensor& operator[](TensorId id) const { return function.tensors[id]; }
};

// dense.cc
Status LowerDense(const Lowering& l, const graph::Op& op);
Status Lower(const Lowering& l, const graph::Op& op, const graph::View& view);

// elementwise.cc
Status Lower(const Lowering& l, const graph::Op& op, const graph::Map& map);

// rowwise.cc
Status Lower(const Lowering& l, const graph::Op& op, const graph::Mask& mask);
Status Lower(const Lowering& l, const graph::Op& op, const graph::Softmax& softmax);
Status Lower(const Lowering& l, const graph::Op& op, const graph::Norm& norm);

// matmul.cc
Status Lower(const Lowering& l, const graph::Op& op, const graph::MatMul& matmul);

// attention.cc
Status Lower(const Lowering& l, const graph::Op& op, const graph::Attention& attention);

// convolution.cc
Status Lower(const Lowering& l, const graph::Op& op, const graph::Conv& conv);
Status Lower(const Lowering& l, const graph::Op& op, const graph::MaxPool& pool);

// Any op.
Status Lower(const Lowering& l, const graph::Op& op);

}  // namespace hexkiln::compiler
