#include "graph/specializer.h"

#include <algorithm>

#include "graph/operators/operator.h"

namespace hexkiln::graph {
namespace {

bool DecidesShape(const Node& node, const std::vector<bool>& decides_shape) {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId id) { return id != kAbsent && decides_shape[id]; });
}

// Marks the inputs whose elements the host must know. Consumers have been marked for already.
void MarkInputs(const Node& node, const Operator& op, std::vector<bool>& decides_shape) {
  const bool passes_on = DecidesShape(node, decides_shape) && node.op != "Shape";
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool listed = i < 32 && (op.known_inputs >> i & 1) != 0;
    if (node.inputs[i] != kAbsent && (listed || passes_on)) decides_shape[node.inputs[i]] = true;
  }
}

// What the host cannot fold runs in fp16, at least for its first two inputs.
Status CheckUnfolded(const Graph& graph, const Node& node, const std::vector<bool>& decides_shape) {
  if (DecidesShape(node, decides_shape)) {
    return Unsupported("its result decides a shape, which must be known before the NPU starts");
  }
  for (const ValueId id : {node.Input(0), node.Input(1)}) {
    if (id == kAbsent) continue;
    const Value& value = graph.values[id];
    if (value.constant && IsFloat(value.type) && !FitsHalf(value.type, *value.constant)) {
      return Unsupported("'{}' is not finite, or is beyond the range of fp16 (65504)", value.name);
    }
  }
  return {};
}

}  // namespace

std::vector<Status> CheckNodes(const Graph& graph) {
  std::vector<Status> verdicts(graph.nodes.size());
  std::vector<bool> decides_shape(graph.values.size());
  const auto check = [&](const Node& node) -> Status {
    const Operator& op = *HK_TRY(FindOperator(graph, node));
    if (!CanFold(op)) HK_TRY(CheckUnfolded(graph, node, decides_shape));
    MarkInputs(node, op, decides_shape);
    return {};
  };
  for (size_t n = graph.nodes.size(); n-- > 0;) verdicts[n] = check(graph.nodes[n]);
  return verdicts;
}

std::string Describe(const Node& node) { return fmt::format("node '{}' ({})", node.name, node.op); }

Result<Specializer> Specializer::Create(const Graph& graph) {
  Specializer self;
  self.graph_ = graph;
  for (const Node& node : graph.nodes) {
    self.operators_.push_back(HK_TRY(Within(Describe(node), FindOperator(graph, node))));
  }

  self.constants_.resize(graph.values.size());
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Value& value = self.graph_.values[id];
    if (const auto bytes = std::exchange(value.constant, std::nullopt)) {
      self.constants_[id] = Constant::OfModel(id, {value.type, *value.shape, *bytes});
    }
  }

  self.decides_shape_.resize(graph.values.size());
  for (size_t n = graph.nodes.size(); n-- > 0;) {
    MarkInputs(graph.nodes[n], *self.operators_[n], self.decides_shape_);
  }
  return self;
}

std::string Specializer::Key(std::span<const TensorView> inputs) const {
  std::string key;
  for (size_t i = 0; i < inputs.size(); ++i) {
    key += ShapeText(inputs[i].shape) + ':';
    if (decides_shape_[graph_.inputs[i]])
      key.append(inputs[i].bytes.begin(), inputs[i].bytes.end());
  }
  return key;
}

std::optional<std::vector<TensorView>> Specializer::StaticInputs() const {
  std::vector<TensorView> inputs;
  for (const ValueId id : graph_.inputs) {
    const Value& value = graph_.values[id];
    if (decides_shape_[id] || !value.shape || std::ranges::count(*value.shape, kDynamic) > 0) {
      return std::nullopt;
    }
    inputs.push_back({value.type, *value.shape});
  }
  return inputs;
}

Result<Function> Specializer::Specialize(std::span<const TensorView> inputs) const {
  Function function;
  FunctionBuilder builder(function);
  std::vector<TensorId> tensors(graph_.values.size(), kNoTensor);
  const auto define = [&](ValueId id, Tensor tensor) -> Status {
    Result<TensorId> source = builder.Source(std::move(tensor));
    if (!source) return Within(graph_.values[id].name, source).map([](TensorId) {});
    tensors[id] = *source;
    return {};
  };

  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId id = graph_.inputs[i];
    Tensor tensor = {inputs[i].type, inputs[i].shape};
    if (decides_shape_[id]) tensor.constant = Constant::Copy(tensor.type, inputs[i].bytes);
    HK_TRY(define(id, std::move(tensor)));
    function.inputs.push_back(tensors[id]);
  }
  for (ValueId id = 0; id < std::ssize(constants_); ++id) {
    const Value& value = graph_.values[id];
    if (constants_[id]) HK_TRY(define(id, {value.type, *value.shape, constants_[id]}));
  }

  for (int32_t n = 0; n < std::ssize(graph_.nodes); ++n) {
    const Node& node = graph_.nodes[n];
    Call call = {builder, node};
    for (const ValueId id : node.inputs)
      call.inputs.push_back(id == kAbsent ? kNoTensor : tensors[id]);
    builder.set_node(n);
    for (; call.output < node.outputs.size(); ++call.output) {
      const ValueId id = node.outputs[call.output];
      if (id == kAbsent) continue;
      Result<TensorId> output = operators_[n]->expand(call);
      if (output && builder[*output].type != graph_.values[id].type) {
        output = BadInput("its output is declared with the wrong type");
      }
      if (!output) return Failure(Within(Describe(node), output).error());
      tensors[id] = *output;
    }
  }
  for (const ValueId id : graph_.outputs) function.outputs.push_back(tensors[id]);
  return function;
}

}  // namespace hexkiln::graph
