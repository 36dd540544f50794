#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/tiling.h"
#include "graph/shapes.h"

namespace hexkiln::compiler {
namespace {

using graph::Attention;
using graph::Dims;
using graph::MatMul;

struct Heads {
  TensorId matrix;
  Attention::Source source;
};

// x, if `id` is x with its last two axes swapped.
TensorId Untransposed(const Rewriter& r, TensorId id) {
  const Op* op = r.Made<graph::View>(id);
  if (op == nullptr || r[op->inputs[0]].rank() < 2) return kNoTensor;
  Shape shape = r[op->inputs[0]].shape;
  Shape strides = graph::RowMajorStrides(shape);
  for (Shape* axes : {&shape, &strides}) std::iter_swap(axes->end() - 2, axes->end() - 1);
  const bool swaps =
      shape == r[id].shape && graph::SameStrides(shape, op->As<graph::View>()->strides, strides);
  return swaps ? op->inputs[0] : kNoTensor;
}

// Sees a stack of [tokens, depth] matrices, or of their transposes, as `batch` matrices in each of
// which heads lie side by side.
std::optional<Heads> FindHeads(const Rewriter& r, TensorId id, int64_t batch, bool transposed) {
  const Dims shape = r[id].shape;
  const int64_t heads = graph::ElementCount(shape.first(shape.size() - 2)) / batch;
  const int64_t tokens = shape[shape.size() - 2 + transposed];
  const int64_t depth = shape[shape.size() - 1 - transposed];

  const Op* op = r.Made<graph::View>(r.SkipReshapes(id));
  const TensorId matrix = op ? op->inputs[0] : id;
  const graph::View view =
      op ? *op->As<graph::View>() : graph::View{0, graph::RowMajorStrides(shape)};
  if (r[matrix].size() % (batch * tokens) != 0) return std::nullopt;
  const int64_t columns = r[matrix].size() / (batch * tokens);
  Shape split = {batch, heads, tokens, depth};
  Shape expected = {tokens * columns, depth, columns, 1};
  if (transposed) {
    std::swap(split[2], split[3]);
    std::swap(expected[2], expected[3]);
  }
  const auto strides = graph::Restride(op ? r[op->output].shape : shape, view.strides, split);
  if (!strides || !graph::SameStrides(split, *strides, expected) || view.offset % kTileSide != 0 ||
      view.offset + heads * depth > columns) {
    return std::nullopt;
  }
  return Heads{matrix, {columns, view.offset}};
}

struct Operands {
  int64_t batch;
  Heads q;
  Heads k;
  Heads v;
};

// The way to divide the stack into batch entries and heads that suits all three.
std::optional<Operands> FindOperands(const Rewriter& r, int64_t stack, const Op& scores,
                                     const Op& output) {
  // Where batch and heads were made one axis before k was transposed, its two views stay apart.
  const TensorId upright_k = Untransposed(r, scores.inputs[MatMul::kB]);
  for (int64_t batch = 1; batch <= stack; ++batch) {
    if (stack % batch != 0) continue;
    const auto q = FindHeads(r, scores.inputs[MatMul::kA], batch, false);
    auto k = FindHeads(r, scores.inputs[MatMul::kB], batch, true);
    if (!k && upright_k != kNoTensor) k = FindHeads(r, upright_k, batch, false);
    const auto v = FindHeads(r, output.inputs[MatMul::kB], batch, false);
    if (q && k && v) return Operands{batch, *q, *k, *v};
  }
  return std::nullopt;
}

bool IsPlainProduct(const Op* op) {
  return op != nullptr && !op->As<MatMul>()->transpose_a && !op->As<MatMul>()->transpose_b &&
         op->As<MatMul>()->alpha > 0;
}

}  // namespace

void RecognizeAttention(Rewriter& r, Op& op) {
  if (!op.As<MatMul>() || !IsPlainProduct(&op) || op.As<MatMul>()->alpha != 1) return;
  const Op* softmax = r.Owned<graph::Softmax>(r.SkipReshapes(op.inputs[0]));
  if (softmax == nullptr) return;

  // As MarkMasks leaves it: the scores alone, or a Mask of their sum with one Mask.
  const TensorId logits = r.SkipReshapes(softmax->inputs[0]);
  const Op* limited = r.Made<graph::Mask>(logits);
  const Op* sum = limited ? r.Step(limited->inputs[0], MapOp::kAdd) : nullptr;
  if (sum != nullptr && !r.Made<graph::Mask>(sum->inputs[1])) return;
  const TensorId scores = sum ? r.SkipReshapes(sum->inputs[0]) : logits;
  TensorId mask = sum ? sum->inputs[1] : kNoTensor;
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
  if (!is_stack_of(scores, queries, keys) || !is_stack_of(logits, queries, keys) ||
      !is_stack_of(softmax->output, queries, keys) ||
      !is_stack_of(product->inputs[0], queries, depth) ||
      !is_stack_of(product->inputs[1], depth, keys) || !is_stack_of(op.inputs[1], keys, depth) ||
      depth % kTileSide != 0 || std::max(keys, depth) > kMaxBlockTiles * kTileSide) {
    return;
  }

  const std::optional<Operands> operands = FindOperands(r, stack, *product, op);
  if (!operands) return;
  const auto [batch, q, k, v] = *operands;
  const int64_t heads = stack / batch;
  const Attention attention = {{q.source, k.source, v.source},
                               keys,
                               product->As<MatMul>()->alpha,
                               Shape(r[logits].shape.begin(), r[logits].shape.end() - 2)};

  if (mask != kNoTensor) {
    Shape padded = r[mask].shape;
    padded.insert(padded.begin(), r[logits].rank() - padded.size(), 1);
    if (padded.back() != keys) return;
    mask = r.InsertReshape(mask, padded);
  }
  const TensorId merged = r.Insert(attention, {q.matrix, k.matrix, v.matrix, mask},
                                   r[op.output].type, {batch, queries, heads, depth});
  // The transposition that follows in the graph will cancel this one.
  const TensorId split =
      r.Insert(graph::View{0, {queries * heads * depth, depth, heads * depth, 1}}, {merged},
               r[op.output].type, {batch, heads, queries, depth});
  Become(op, graph::Reshape{}, {split});
}

}  // namespace hexkiln::compiler
