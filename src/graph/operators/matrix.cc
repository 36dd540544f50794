// Products, and reductions along rows.
#include "graph/operators/operator.h"

namespace hexkiln::graph {
namespace {

using enum Types;

Result<TensorId> Scale(const Call& c, TensorId x, float factor) {
  if (factor == 1) return x;
  return c.b.Map(MapOp::kMul, {x, c.b.Scalar(c.b[x].type, factor)});
}

// A vector is a row on the left and a column on the right, and loses that axis again.
Result<TensorId> Product(const Call& c) {
  const Shape left = c.ShapeOf(0);
  const Shape right = c.ShapeOf(1);
  const TensorId a = left.size() == 1 ? HK_TRY(c.b.Reshape(c[0], {1, left[0]})) : c[0];
  const TensorId b = right.size() == 1 ? HK_TRY(c.b.Reshape(c[1], {right[0], 1})) : c[1];
  const TensorId product = HK_TRY(c.b.MatMul(a, b));
  Shape shape = c.b.ShapeOf(product);
  if (left.size() == 1) shape.erase(shape.end() - 2);
  if (right.size() == 1) shape.pop_back();
  return c.b.Reshape(product, shape);
}

Result<TensorId> Gemm(const Call& c) {
  if (c.ShapeOf(0).size() != 2 || c.ShapeOf(1).size() != 2) return BadInput("Gemm takes matrices");
  const TensorId product = HK_TRY(c.b.MatMul(c[0], c[1], c.node.Get<int64_t>("transA", 0) != 0,
                                             c.node.Get<int64_t>("transB", 0) != 0));
  const TensorId scaled = HK_TRY(Scale(c, product, c.node.Get("alpha", 1.0f)));
  const float beta = c.node.Get("beta", 1.0f);
  if (!c.Has(2) || beta == 0) return scaled;
  const TensorId sum = HK_TRY(c.b.Map(MapOp::kAdd, {scaled, HK_TRY(Scale(c, c[2], beta))}));
  if (c.b[sum].shape != c.b[product].shape) {
    return BadInput("C of {} does not broadcast to {}", ShapeText(c.ShapeOf(2)),
                    ShapeText(c.b[product].shape));
  }
  return sum;
}

Result<TensorId> ReduceMean(const Call& c) {
  const Shape from = c.ShapeOf(0);
  const std::vector<int64_t> axes = HK_TRY(c.Ints(1, "axes"));
  if (axes.empty() && c.node.Get<int64_t>("noop_with_empty_axes", 0) != 0) return c[0];
  std::vector<bool> reduced(from.size(), axes.empty());
  for (const int64_t axis : axes) reduced[HK_TRY(NormalizeAxis(axis, from.size()))] = true;

  // One Mean for each run of neighbouring axes.
  TensorId x = c[0];
  Shape shape = from;
  Shape remaining;
  for (int axis = 0, first = 0; axis < std::ssize(from); ++axis) {
    if (!reduced[axis]) {
      remaining.push_back(from[axis]);
      first = axis + 1;
      continue;
    }
    shape[axis] = 1;
    if (axis + 1 < std::ssize(from) && reduced[axis + 1]) continue;
    x = HK_TRY(c.b[x].size() == 0 ? c.b.Broadcast(c.b.Scalar(c.TypeOf(0), 0), shape)
                                  : c.b.Append(Mean{first, axis}, {x}, c.TypeOf(0), shape));
  }
  return c.node.Get<int64_t>("keepdims", 1) != 0 ? x : c.b.Reshape(x, remaining);
}

// With the axes from `axis` on made into one.
Result<TensorId> AsRows(const Call& c, TensorId x, int axis) {
  const Shape from = c.b.ShapeOf(x);
  Shape shape(from.begin(), from.begin() + axis);
  shape.push_back(ElementCount(Dims(from).subspan(axis)));
  return c.b.Reshape(x, shape);
}

Result<TensorId> SoftmaxOnAxis(const Call& c) {
  const Shape shape = c.ShapeOf(0);
  const auto along_rows = [&](TensorId x) {
    return c.b.Append(Softmax{}, {x}, c.TypeOf(0), c.b.ShapeOf(x));
  };
  const bool flattens = c.node.since_version < 13;
  const int axis =
      HK_TRY(NormalizeAxis(c.node.Get<int64_t>("axis", flattens ? 1 : -1), shape.size()));
  if (flattens || axis + 1 == std::ssize(shape)) {
    return c.b.Reshape(HK_TRY(along_rows(HK_TRY(AsRows(c, c[0], axis)))), shape);
  }
  const Shape split = {ElementCount(Dims(shape).first(axis)), shape[axis],
                       ElementCount(Dims(shape).subspan(axis + 1))};
  constexpr int64_t kSwap[] = {0, 2, 1};
  const TensorId rows = HK_TRY(c.b.Transpose(HK_TRY(c.b.Reshape(c[0], split)), kSwap));
  return c.b.Reshape(HK_TRY(c.b.Transpose(HK_TRY(along_rows(rows)), kSwap)), shape);
}

// Fusion gives the gain and the shift to the Norm, where they are rows.
template <bool kCentred>
Result<TensorId> Normalization(const Call& c) {
  const Shape shape = c.ShapeOf(0);
  const int axis = HK_TRY(NormalizeAxis(c.node.Get<int64_t>("axis", -1), shape.size()));
  const TensorId rows = HK_TRY(AsRows(c, c[0], axis));
  const TensorId normal = HK_TRY(c.b.Append(Norm{c.node.Get("epsilon", 1e-5f), kCentred}, {rows},
                                            c.TypeOf(0), c.b.ShapeOf(rows)));
  const TensorId scaled = HK_TRY(c.b.Map(MapOp::kMul, {HK_TRY(c.b.Reshape(normal, shape)), c[1]}));
  return c.Has(2) ? c.b.Map(MapOp::kAdd, {scaled, c[2]}) : scaled;
}

Status CheckOneType(const Graph& graph, const Node& node) {
  if (graph.values[node.inputs[0]].type == graph.values[node.outputs[0]].type) return {};
  return Unsupported("{} is supported only with one type for input and output", node.op);
}

constexpr Operator kOperators[] = {
    {"Gemm", 7, kLatestOpset, 2, kFloats, Gemm},
    {"LayerNormalization", 1, kLatestOpset, 2, kFloats, Normalization<true>, 0, CheckOneType},
    {"MatMul", 1, kLatestOpset, 2, kFloats, Product},
    {"RMSNormalization", 23, kLatestOpset, 2, kFloats, Normalization<false>, 0, CheckOneType},
    {"ReduceMean", 1, kLatestOpset, 1, kFloats, ReduceMean, 0b10},
    {"SimplifiedLayerNormalization", 1, 1, 2, kFloats, Normalization<false>, 0, CheckOneType},
    {"Softmax", 1, kLatestOpset, 1, kFloats, SoftmaxOnAxis},
};

}  // namespace

std::span<const Operator> MatrixOperators() { return kOperators; }

}  // namespace hexkiln::graph
