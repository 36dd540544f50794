// An ONNX operator is one row of a table, with a function that expands it into primitives.
#pragma once

#include <span>
#include <string_view>

#include "graph/function_builder.h"
#include "graph/graph.h"
#include "graph/shapes.h"

namespace hexkiln::graph {

// A node, with tensors for its inputs.
struct Call {
  FunctionBuilder& b;
  const Node& node;
  std::vector<TensorId> inputs;
  size_t output = 0;  // the one that is wanted

  TensorId operator[](size_t index) const {
    return index < inputs.size() ? inputs[index] : kNoTensor;
  }
  bool Has(size_t index) const { return (*this)[index] != kNoTensor; }
  Shape ShapeOf(size_t index) const { return b.ShapeOf(inputs[index]); }
  DataType TypeOf(size_t index) const { return b[inputs[index]].type; }

  // The elements of an input that is listed in Operator::known_inputs.
  Result<Constant> Known(size_t index) const;

  // A list that newer opsets give as an input and older ones as an attribute; empty if absent.
  Result<std::vector<int64_t>> Ints(size_t index, std::string_view attribute) const;
};

enum class Types : uint8_t { kFloats, kAll };

struct Operator {
  std::string_view name;
  // The definitions that it follows, by the opset that introduced them.
  int first_version;
  int last_version;
  int required_inputs;
  Types types;  // of the first input
  Result<TensorId> (*expand)(const Call& call);
  // A bit for each input whose elements decide a shape, so that the host must know them.
  uint32_t known_inputs = 0;
  // Refuses what `expand` could not handle, before any shape is known.
  Status (*check)(const Graph& graph, const Node& node) = nullptr;
  bool has_many_outputs = false;
};

// The newest opset that the tables have been read against.
inline constexpr int kLatestOpset = 25;

std::span<const Operator> ConvolutionOperators();
std::span<const Operator> ElementwiseOperators();
std::span<const Operator> LayoutOperators();
std::span<const Operator> MatrixOperators();

// Whether the host can evaluate it, when it knows the inputs.
bool CanFold(const Operator& op);

// The node's operator; if it is not supported, the error says why.
Result<const Operator*> FindOperator(const Graph& graph, const Node& node);

}  // namespace hexkiln::graph
