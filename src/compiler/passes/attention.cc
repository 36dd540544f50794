#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/tiling.h"
#include "graph/shapes.h"

namespace hexkiln::compiler {
namespace {

using graph::Attention;
using graph::Dims;
using graph::MatMul;

// Whether the tensor comes from a product, by way of little else.
bool HoldsScores(const Rewriter& r, TensorId id, int depth = 3) {
  const Op* op = r.Producer(r.SkipReshapes(id));
  if (op == nullptr) return false;
  if (op->As<MatMul>()) return true;
  return depth > 0 &&
         (IsStep(op, MapOp::kAdd) || IsStep(op, MapOp::kMul) || op->As<graph::View>()) &&
         std::ranges::any_of(op->inputs, [&](TensorId x) { return HoldsScores(r, x, depth - 1); });
}

// The same sum, with a Mask on each term that is not the scores.
TensorId WithMasks(Rewriter& r, TensorId id, int depth = 3) {
  const Tensor tensor = r[id];
  const Op* found = r.Producer(id);
  if (depth > 0 && found && (found->As<graph::Reshape>() || IsStep(found, MapOp::kAdd)) &&
      (r.Owned<graph::Map>(id) || r.Owned<graph::Reshape>(id))) {
    Op op = *found;
    for (TensorId& term : op.inputs) term = WithMasks(r, term, depth - 1);
    return r.Insert(op.primitive, op.inputs, tensor.type, tensor.shape);
  }
  return HoldsScores(r, id) ? id : r.Insert(graph::Mask{}, {id}, tensor.type, tensor.shape);
}

struct Heads {
  TensorId matrix;
  Attention::Source source;
  int64_t batch;
};

// Sees a stack of [tokens, depth] matrices, or of their transposes, as heads that lie side by side.
std::optional<Heads> FindHeads(const Rewriter& r, TensorId id, bool transposed) {
  const Dims shape = r[id].shape;
  const int64_t stack = graph::ElementCount(shape.first(shape.size() - 2));
  const int64_t tokens = shape[shape.size() - 2 + transposed];
  const int64_t depth = shape[shape.size() - 1 - transposed];

  // With no view, each matrix is a batch entry with one head.
  const Op* op = r.Made<graph::View>(r.SkipReshapes(id));
  const TensorId matrix = op ? op->inputs[0] : id;
  const graph::View view =
      op ? *op->As<graph::View>() : graph::View{0, graph::RowMajorStrides(shape)};
  for (int64_t batch = 1; batch <= stack; ++batch) {
    if (stack % batch != 0 || r[matrix].size() % (batch * tokens) != 0) continue;
    const int64_t heads = stack / batch;
    const int64_t columns = r[matrix].size() / (batch * tokens);
    Shape split = {batch, heads, tokens, depth};
    Shape expected = {tokens * columns, depth, columns, 1};
    if (transposed) {
      std::swap(split[2], split[3]);
      std::swap(expected[2], expected[3]);
    }
    const auto strides = graph::Restride(op ? r[op->output].shape : shape, view.strides, split);
    if (strides && graph::SameStrides(split, *strides, expected) && view.offset % kTileSide == 0 &&
        view.offset + heads * depth <= columns) {
      return Heads{matrix, {columns, view.offset}, batch};
    }
  }
  return std::nullopt;
}

bool IsPlainProduct(const Op* op) {
  return op != nullptr && op->inputs.size() >= 2 && !op->As<MatMul>()->transpose_a &&
         !op->As<MatMul>()->transpose_b && op->As<MatMul>()->alpha > 0;
}

}  // namespace

void MarkMasks(Rewriter& r, Op& op) {
  if (op.As<graph::Softmax>()) op.inputs[0] = WithMasks(r, op.inputs[0]);
}

void RecognizeAttention(Rewriter& r, Op& op) {
  if (!op.As<MatMul>() || !IsPlainProduct(&op) || op.As<MatMul>()->alpha != 1) return;
  const Op* softmax = r.Owned<graph::Softmax>(r.SkipReshapes(op.inputs[0]));
  if (softmax == nullptr) return;

  TensorId scores = r.SkipReshapes(softmax->inputs[0]);
  TensorId mask = kNoTensor;
  Shape masked_shape;
  if (const Op* sum = r.Step(scores, MapOp::kAdd)) {
    const int side = r.Made<graph::Mask>(sum->inputs[0]) ? 0 : 1;
    if (!r.Made<graph::Mask>(sum->inputs[side])) return;
    mask = sum->inputs[side];
    masked_shape = r[scores].shape;
    scores = r.SkipReshapes(sum->inputs[1 - side]);
  }
  const Op* product = r.Made<MatMul>(scores);
  if (!IsPlainProduct(product)) return;

  // Reshapes on the way may regroup the stack, but not the matrices.
  const Shape shape = r[op.output].shape;
  const int64_t queries = shape[shape.size() - 2];
  const int64_t depth = shape.back();
  const int64_t keys = r[op.inputs[0]].shape.back();
  const int64_t stack = r[op.output].size() / (queries * depth);
  const auto is_stack_of = [&](TensorId id, int64_t rows, int64_t cols) {
    const Tensor& t = r[id];
    return t.rank() >= 2 && t.size() == stack * rows * cols && t.shape.back() == cols &&
           t.shape[t.rank() - 2] == rows;
  };
  if (!is_stack_of(scores, queries, keys) || !is_stack_of(softmax->output, queries, keys) ||
      !is_stack_of(product->inputs[0], queries, depth) ||
      !is_stack_of(product->inputs[1], depth, keys) || !is_stack_of(op.inputs[1], keys, depth) ||
      depth % kTileSide != 0 || std::max(keys, depth) > kMaxBlockTiles * kTileSide) {
    return;
  }

  const auto q = FindHeads(r, product->inputs[0], false);
  const auto k = FindHeads(r, product->inputs[1], true);
  const auto v = FindHeads(r, op.inputs[1], false);
  if (!q || !k || !v) return;
  // With one token, batch entries and heads cannot be told apart, and FindHeads says one batch.
  if (k->batch != q->batch || v->batch != q->batch) return;
  const int64_t batch = q->batch;
  const int64_t heads = stack / batch;
  const Attention attention = {
      {q->source, k->source, v->source}, keys, product->As<MatMul>()->alpha};

  if (mask != kNoTensor) {
    Shape from = r[mask].shape;
    from.insert(from.begin(), 4 - std::min<size_t>(from.size(), 4), 1);
    const bool four_axes = masked_shape == Shape{batch, heads, queries, keys};
    const bool one_group =
        masked_shape == Shape{stack, queries, keys} && (batch == 1 || from[1] == 1);
    if (from.size() != 4 || from[3] != keys || !(four_axes || one_group)) return;
    mask = r.InsertReshape(mask, from);
  }
  const TensorId merged = r.Insert(attention, {q->matrix, k->matrix, v->matrix, mask},
                                   r[op.output].type, {batch, queries, heads, depth});
  // The transposition that follows in the graph will cancel this one.
  const TensorId split =
      r.Insert(graph::View{0, {queries * heads * depth, depth, heads * depth, 1}}, {merged},
               r[op.output].type, {batch, heads, queries, depth});
  Become(op, graph::Reshape{}, {split});
}

}  // namespace hexkiln::compiler
