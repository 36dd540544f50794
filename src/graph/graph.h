// The portable graph: ONNX's operators and meaning, with nothing of any chip.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace hexkiln::graph {

using ValueId = int32_t;

// An optional input or output that a node leaves out.
inline constexpr ValueId kAbsent = -1;

struct Value {
  std::string name;
  DataType type = DataType::kUnknown;
  std::optional<Shape> shape;  // as declared: may hold kDynamic; empty if even the rank is unknown
  std::optional<std::span<const uint8_t>> constant;  // borrowed from whoever made the graph
};

// A small tensor that an attribute owns.
struct Literal {
  DataType type = DataType::kUnknown;
  Shape shape;
  std::vector<uint8_t> bytes;
};

using Attribute =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, Literal>;

struct Node {
  std::string name;
  std::string domain;  // empty for ONNX's own
  std::string op;
  int since_version = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;

  ValueId Input(size_t index) const { return index < inputs.size() ? inputs[index] : kAbsent; }

  // The attribute if the node has it with that type, else `fallback`.
  template <class T>
  T Get(std::string_view attribute, const T& fallback) const {
    const auto found = attributes.find(attribute);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value != nullptr ? *value : fallback;
  }
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // producers before consumers
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

}  // namespace hexkiln::graph
