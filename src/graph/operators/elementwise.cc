#include "graph/operators/operator.h"

namespace hexkiln::graph {
namespace {

using enum MapOp;
using enum Types;

template <MapOp kOp>
Result<TensorId> Unary(const Call& c) {
  return c.b.Map(kOp, {c[0]});
}

// From the left, for operators that take any number of inputs.
template <MapOp kOp>
Result<TensorId> Binary(const Call& c) {
  TensorId result = c[0];
  for (size_t i = 1; c.Has(i); ++i) result = HK_TRY(c.b.Map(kOp, {result, c[i]}));
  return result;
}

Result<TensorId> WithScalar(const Call& c, MapOp op, TensorId x, float value) {
  return c.b.Map(op, {x, c.b.Scalar(c.b[x].type, value)});
}

Result<TensorId> Relu(const Call& c) { return WithScalar(c, kMax, c[0], 0); }
Result<TensorId> Neg(const Call& c) { return WithScalar(c, kMul, c[0], -1); }
Result<TensorId> Not(const Call& c) { return WithScalar(c, kEqual, c[0], 0); }
Result<TensorId> IsNan(const Call& c) {
  return WithScalar(c, kEqual, HK_TRY(c.b.Map(kEqual, {c[0], c[0]})), 0);
}
Result<TensorId> Greater(const Call& c) { return c.b.Map(kLess, {c[1], c[0]}); }
Result<TensorId> Where(const Call& c) { return c.b.Map(kWhere, {c[1], c[2], c[0]}); }

template <bool kGreater>
Result<TensorId> OrEqual(const Call& c) {
  const TensorId strictly = HK_TRY(c.b.Map(kLess, {c[kGreater], c[!kGreater]}));
  return c.b.Map(kMax, {strictly, HK_TRY(c.b.Map(kEqual, {c[0], c[1]}))});
}

Result<TensorId> Reciprocal(const Call& c) {
  return c.b.Map(kDiv, {c.b.Scalar(c.TypeOf(0), 1), c[0]});
}

// Before opset 11, the bounds are attributes.
Result<TensorId> Clip(const Call& c) {
  TensorId result = c[0];
  for (const auto& [name, op] : {std::pair("min", kMax), std::pair("max", kMin)}) {
    if (c.node.attributes.contains(name)) {
      result = HK_TRY(WithScalar(c, op, result, c.node.Get(name, 0.0f)));
    }
  }
  if (c.Has(1)) result = HK_TRY(c.b.Map(kMax, {result, c[1]}));
  if (c.Has(2)) result = HK_TRY(c.b.Map(kMin, {result, c[2]}));
  return result;
}

Result<TensorId> Cast(const Call& c) {
  return c.b.Cast(c[0], TypeFromOnnx(c.node.Get<int64_t>("to", 0)));
}

constexpr Operator kOperators[] = {
    {"Add", 7, kLatestOpset, 2, kAll, Binary<kAdd>},
    {"And", 7, kLatestOpset, 2, kAll, Binary<kMin>},
    {"Cast", 6, kLatestOpset, 1, kAll, Cast},
    {"Clip", 6, kLatestOpset, 1, kAll, Clip},
    {"Div", 7, kLatestOpset, 2, kAll, Binary<kDiv>},
    {"Equal", 7, kLatestOpset, 2, kAll, Binary<kEqual>},
    {"Erf", 9, kLatestOpset, 1, kFloats, Unary<kErf>},
    // The tanh form is within 0.0005 of the exact one.
    {"Gelu", 20, kLatestOpset, 1, kFloats, Unary<kGelu>},
    {"Greater", 7, kLatestOpset, 2, kAll, Greater},
    {"GreaterOrEqual", 12, kLatestOpset, 2, kAll, OrEqual<true>},
    {"IsNaN", 9, kLatestOpset, 1, kFloats, IsNan},
    {"Less", 7, kLatestOpset, 2, kAll, Binary<kLess>},
    {"LessOrEqual", 12, kLatestOpset, 2, kAll, OrEqual<false>},
    {"Max", 8, kLatestOpset, 1, kAll, Binary<kMax>},
    {"Min", 8, kLatestOpset, 1, kAll, Binary<kMin>},
    {"Mul", 7, kLatestOpset, 2, kAll, Binary<kMul>},
    {"Neg", 6, kLatestOpset, 1, kAll, Neg},
    {"Not", 1, kLatestOpset, 1, kAll, Not},
    {"Or", 7, kLatestOpset, 2, kAll, Binary<kMax>},
    {"Pow", 7, kLatestOpset, 2, kFloats, Binary<kPow>},
    {"Reciprocal", 6, kLatestOpset, 1, kFloats, Reciprocal},
    {"Relu", 6, kLatestOpset, 1, kAll, Relu},
    {"Sigmoid", 6, kLatestOpset, 1, kFloats, Unary<kSigmoid>},
    {"Sqrt", 6, kLatestOpset, 1, kFloats, Unary<kSqrt>},
    {"Sub", 7, kLatestOpset, 2, kAll, Binary<kSub>},
    {"Sum", 8, kLatestOpset, 1, kFloats, Binary<kAdd>},
    {"Tanh", 6, kLatestOpset, 1, kFloats, Unary<kTanh>},
    {"Where", 9, kLatestOpset, 3, kAll, Where},
};

}  // namespace

std::span<const Operator> ElementwiseOperators() { return kOperators; }

}  // namespace hexkiln::graph
