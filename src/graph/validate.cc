#include "graph/validate.h"

#include <algorithm>

namespace hexkiln::graph {
namespace {

Status CheckValue(const Value& value) {
  if (!value.shape) return value.constant ? BadInput("a constant needs a shape") : Status();
  if (value.constant) return CheckTensorBytes(value.type, *value.shape, value.constant->size());
  Shape smallest = *value.shape;
  std::ranges::replace(smallest, kDynamic, 1);
  HK_TRY(TensorBytes(DataType::kUint8, smallest));
  return {};
}

// Follows which values exist so far.
class Scope {
 public:
  explicit Scope(const Graph& graph) : values_(graph.values) {
    for (const Value& value : values_) defined_.push_back(value.constant.has_value());
  }

  Status Define(ValueId id) {
    HK_TRY(CheckRange(id));
    if (defined_[id]) return BadInput("value '{}' is defined twice", values_[id].name);
    defined_[id] = true;
    return {};
  }

  Status Use(ValueId id) const {
    HK_TRY(CheckRange(id));
    if (!defined_[id]) return BadInput("value '{}' is used before it exists", values_[id].name);
    return {};
  }

 private:
  Status CheckRange(ValueId id) const {
    if (static_cast<size_t>(id) < values_.size()) return {};
    return BadInput("there is no value {}; the graph has {}", id, values_.size());
  }

  const std::vector<Value>& values_;
  std::vector<bool> defined_;
};

Status CheckNode(const Node& node, Scope& scope) {
  for (const ValueId id : node.inputs) {
    if (id != kAbsent) HK_TRY(scope.Use(id));
  }
  for (const ValueId id : node.outputs) {
    if (id != kAbsent) HK_TRY(scope.Define(id));
  }
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* literal = std::get_if<Literal>(&attribute)) {
      HK_TRY(Within(name, CheckTensorBytes(literal->type, literal->shape, literal->bytes.size())));
    }
  }
  return {};
}

}  // namespace

Status Validate(const Graph& graph) {
  for (const Value& value : graph.values) {
    HK_TRY(Within("value '" + value.name + "'", CheckValue(value)));
  }
  Scope scope(graph);
  for (const ValueId id : graph.inputs) HK_TRY(Within("graph inputs", scope.Define(id)));
  for (const Node& node : graph.nodes) {
    HK_TRY(Within("node '" + node.name + "'", CheckNode(node, scope)));
  }
  for (const ValueId id : graph.outputs) HK_TRY(Within("graph outputs", scope.Use(id)));
  return {};
}

}  // namespace hexkiln::graph
