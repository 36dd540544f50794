#include "graph/operators/operator.h"

#include <algorithm>

#include "graph/dense_calls.h"

namespace hexkiln::graph {
namespace {

const Operator* Lookup(const Node& node) {
  if (!node.domain.empty()) return nullptr;
  for (const auto table :
       {ConvolutionOperators(), ElementwiseOperators(), LayoutOperators(), MatrixOperators()}) {
    for (const Operator& candidate : table) {
      if (candidate.name == node.op) return &candidate;
    }
  }
  return nullptr;
}

Status CheckValues(const Graph& graph, std::span<const ValueId> ids) {
  for (const ValueId id : ids) {
    if (id == kAbsent) continue;
    const Value& value = graph.values[id];
    if (!ElementOf(value.type)) {
      return Unsupported("'{}' has the type {}, which is not supported", value.name,
                         TypeName(value.type));
    }
    if (value.shape && value.shape->size() > protocol::kMaxRank) {
      return Unsupported("'{}' has more than {} axes", value.name, protocol::kMaxRank);
    }
  }
  return {};
}

}  // namespace

Result<Constant> Call::Known(size_t index) const {
  if (const auto& constant = b[inputs[index]].constant) return *constant;
  return Unsupported("input {} decides a shape, but is only computed on the NPU", index);
}

Result<std::vector<int64_t>> Call::Ints(size_t index, std::string_view attribute) const {
  if (Has(index)) return HK_TRY(Known(index)).Ints();
  return node.Get<std::vector<int64_t>>(attribute, {});
}

bool CanFold(const Operator& op) {
  const auto is_in = [&](std::span<const Operator> table) {
    return std::ranges::count(table, op.name, &Operator::name) > 0;
  };
  return is_in(ElementwiseOperators()) || is_in(LayoutOperators());
}

Result<const Operator*> FindOperator(const Graph& graph, const Node& node) {
  const Operator* found = Lookup(node);
  if (found == nullptr) {
    return Unsupported("the operator {}{}{} is not supported", node.domain,
                       node.domain.empty() ? "" : ".", node.op);
  }
  if (node.since_version < found->first_version || node.since_version > found->last_version) {
    return Unsupported("{} of opset {} is not supported; {} to {} are", node.op, node.since_version,
                       found->first_version, found->last_version);
  }
  for (int i = 0; i < found->required_inputs; ++i) {
    if (node.Input(i) == kAbsent) return BadInput("{} lacks input {}", node.op, i);
  }
  const auto is_present = [](ValueId id) { return id != kAbsent; };
  if (!found->has_many_outputs &&
      (std::ranges::count_if(node.outputs, is_present) != 1 || !is_present(node.outputs[0]))) {
    return Unsupported("only the first output of {} is supported", node.op);
  }
  HK_TRY(CheckValues(graph, node.inputs));
  HK_TRY(CheckValues(graph, node.outputs));
  if (const DataType type = graph.values[node.inputs[0]].type;
      found->types == Types::kFloats && !IsFloat(type)) {
    return Unsupported("{} takes float32 or float16, not {}", node.op, TypeName(type));
  }
  if (found->check != nullptr) HK_TRY(found->check(graph, node));
  return found;
}

}  // namespace hexkiln::graph
