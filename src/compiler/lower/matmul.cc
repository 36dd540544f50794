#include "compiler/lower/product.h"
#include "graph/shapes.h"

namespace hexkiln::compiler {
namespace {

using graph::Dims;
using graph::MatMul;

Dims BatchShape(const graph::Tensor& tensor) { return Dims(tensor.shape).first(tensor.rank() - 2); }

Matrices Operand(const graph::Tensor& tensor, bool transposed) {
  const Matrices upright = {graph::ElementCount(BatchShape(tensor)),
                            tensor.shape[tensor.rank() - 2], tensor.shape.back()};
  return transposed ? upright.Transposed() : upright;
}

}  // namespace

Status Lower(const Lowering& l, const graph::Op& op, const MatMul& matmul) {
  const TensorId a = op.inputs[MatMul::kA];
  const TensorId b = op.inputs[MatMul::kB];
  const Matrices right = Operand(l[b], matmul.transpose_b);
  // With one right operand for all, the rows of the left one may be grouped in any way.
  const bool shares_b = right.batch == 1 && !matmul.transpose_a;
  const Matrices left = shares_b ? l.store.Rows(a) : Operand(l[a], matmul.transpose_a);
  const Dims batch_shape = BatchShape(l[op.output]);
  const Matrices result = {shares_b ? left.batch : graph::ElementCount(batch_shape), left.rows,
                           right.cols};

  // The spare columns get no bias, since they must stay zero.
  std::optional<graph::Constant> bias;
  if (const TensorId id = op.Input(MatMul::kBias); id != graph::kNoTensor) {
    bias = l[id].size() == result.cols
               ? l[id].constant
               : graph::Constant::Filled(result.cols, l[id].constant->FloatAt(0));
  }
  const bool a_is_fetched = l.store.FirstTiles(a) == nullptr;
  Product product = {
      .a = HK_TRY(l.store.Tiles(a, {left})),
      .b = HK_TRY(l.store.Tiles(b, RightOperandTiling(right))),
      .tables = HK_TRY(BiasTables::Create(l.writer, matmul.alpha, bias, matmul.beta)),
      .relu = matmul.relu,
      .a_is_fetched = a_is_fetched};
  if (const TensorId id = op.Input(MatMul::kAddend); id != graph::kNoTensor) {
    product.addend = HK_TRY(l.store.Tiles(id, {result}));
    product.identity = HK_TRY(DiagonalTile(l.writer, 1));
  }
  product.out = &l.store.DefineTiles(op.output, Tiling{result});

  for (int64_t i = 0; i < result.batch; ++i) {
    HK_TRY(shares_b
               ? WriteProduct(l, product, i, 0, i)
               : WriteProduct(l, product, graph::BroadcastIndex(BatchShape(l[a]), batch_shape, i),
                              graph::BroadcastIndex(BatchShape(l[b]), batch_shape, i), i));
  }
  return Scan(l.writer, *product.out);
}

}  // namespace hexkiln::compiler
