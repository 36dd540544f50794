#include "graph/function.h"

#include <fmt/ranges.h>

namespace hexkiln::graph {
namespace {

std::string Name(const Reshape&) { return "reshape"; }
std::string Name(const View&) { return "view"; }
std::string Name(const Concat&) { return "concat"; }
std::string Name(const Gather&) { return "gather"; }
std::string Name(const MatMul& matmul) { return matmul.relu ? "matmul+relu" : "matmul"; }
std::string Name(const Mean&) { return "mean"; }
std::string Name(const Softmax&) { return "softmax"; }
std::string Name(const Mask&) { return "mask"; }
std::string Name(const Norm& norm) { return norm.centred ? "layer_norm" : "rms_norm"; }
std::string Name(const Attention&) { return "attention"; }
std::string Name(const MaxPool&) { return "max_pool"; }

std::string Name(const Conv& conv) {
  return fmt::format("conv{}x{}{}", conv.window.y.taps, conv.window.x.taps,
                     conv.ceiling ? "+clip"
                     : conv.relu  ? "+relu"
                                  : "");
}

std::string Name(const Map& map) {
  constexpr std::string_view kNames[] = {"cast", "add",   "sub",  "mul",  "div",  "pow",
                                         "min",  "max",   "sqrt", "erf",  "tanh", "sigmoid",
                                         "gelu", "equal", "less", "where"};
  static_assert(std::size(kNames) == static_cast<size_t>(MapOp::kWhere) + 1);
  std::vector<std::string_view> steps;
  steps.reserve(map.steps.size());
  for (const Map::Step& step : map.steps) steps.push_back(kNames[static_cast<int>(step.op)]);
  return fmt::format("{}({})", map.in_tiles ? "chain" : "map", fmt::join(steps, ","));
}

}  // namespace

std::string PrimitiveName(const Primitive& primitive) {
  return std::visit([](const auto& p) { return Name(p); }, primitive);
}

std::string ToText(const Function& function) {
  const auto describe = [&](TensorId id) -> std::string {
    if (id == kNoTensor) return "-";
    const Tensor& tensor = function.tensors[id];
    return fmt::format("{}{}:{}", tensor.constant ? '#' : '%', id, ShapeText(tensor.shape));
  };
  std::string text;
  for (const Op& op : function.ops) {
    text += fmt::format("{} = {}", describe(op.output), PrimitiveName(op.primitive));
    for (const TensorId input : op.inputs) text += ' ' + describe(input);
    text += '\n';
  }
  return text;
}

}  // namespace hexkiln::graph
