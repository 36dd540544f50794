#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "graph/function.h"
#include "graph/graph.h"

namespace hexkiln::graph {

struct Operator;

// Holds a graph with its own copy of the constants, and turns it into a function for given inputs.
class Specializer {
 public:
  // The graph has passed Validate.
  static Result<Specializer> Create(const Graph& graph);

  // Inputs with the same key give the same function: it covers their shapes, and the elements of
  // those that decide shapes.
  std::string Key(std::span<const TensorView> inputs) const;

  // Reads the bytes only of inputs that decide shapes.
  Result<Function> Specialize(std::span<const TensorView> inputs) const;

  // The inputs, without bytes, if their declared shapes are all that the function depends on.
  std::optional<std::vector<TensorView>> StaticInputs() const;

  // Without the bytes of its constants.
  const Graph& graph() const { return graph_; }

 private:
  Graph graph_;
  std::vector<const Operator*> operators_;          // by node
  std::vector<std::optional<Constant>> constants_;  // by value
  std::vector<bool> decides_shape_;                 // by value
};

// For each node, whether a Specializer can take it, with any of the others that it can; if not,
// the error says why.
std::vector<Status> CheckNodes(const Graph& graph);

// "node 'fc1' (Gemm)".
std::string Describe(const Node& node);

}  // namespace hexkiln::graph
