// Attention in transposed form, for a group of queries and one head at a time:
//   scores' = k * q' + mask'      powers' = exp(scores' - max)      out' = v' * powers' / sums
// The scores of the whole tensor never exist at once.
#include "kernels/attention.h"

#include <algorithm>
#include <numbers>

#include "compiler/lower/product.h"
#include "graph/shapes.h"

namespace hexkiln::compiler {
namespace {

using graph::Attention;
using graph::Op;
using kernels::GemmKernel;

constexpr int kScoreTilesPerTask = 32;

// How many tasks' scores are made ahead, so that every HVX thread has some.
constexpr size_t kLead = 6;

struct Job {
  int64_t batch;
  int head;
  int query;    // in tiles
  int queries;  // likewise
  Argument powers;
  Argument tables;
};

class AttentionWriter {
 public:
  AttentionWriter(const Lowering& l, const Op& op, const Attention& attention)
      : l_(l),
        op_(op),
        attention_(attention),
        shape_(l[op.output].shape),
        depth_(shape_[3] / kTileSide),
        keys_(CeilDiv(attention.keys, kTileSide)) {}

  Status Write() {
    const int64_t batch = shape_[0];
    const int64_t width = shape_[2] * shape_[3];
    const Matrices by_query = {batch, width, shape_[1], true};
    const Matrices by_key = {batch, attention_.keys, width};

    // Blocks hold whole heads.
    const auto heads_within = [&](int length) {
      return std::max(kMaxBlockTiles / length / depth_, 1) * depth_;
    };
    const int group = std::clamp(std::min(kScoreTilesPerTask / keys_, kMaxBlockTiles / depth_), 1,
                                 by_query.col_tiles());
    const int heads = heads_within(keys_);
    const int key_rows = std::min(keys_, kMaxBlockTiles / heads);
    q_ = HK_TRY(Fetch(Attention::kQ, {by_query, Order::kByColumns, heads_within(group), group}));
    k_ = HK_TRY(Fetch(Attention::kK, {by_key, Order::kByRows, key_rows, heads}));
    v_ = HK_TRY(Fetch(Attention::kV, {by_key.Transposed(), Order::kByRows,
                                      kMaxBlockTiles / keys_ >= depth_ ? heads : 1, keys_}));
    out_ = &l_.store.DefineTiles(op_.output, q_->tiling());
    scale_ = HK_TRY(BiasTables::Create(l_.writer, attention_.scale * std::numbers::log2e_v<float>));
    if (op_.Input(Attention::kMask) != graph::kNoTensor) HK_TRY(PrepareMask(key_rows, group));

    std::vector<Job> jobs;
    for (const Area& area : AreaCutter({batch, 1, shape_[1]}).CutCols(group).Areas()) {
      for (int head = 0; head < shape_[2]; ++head)
        jobs.push_back({area.batch, head, area.col, area.cols});
    }
    for (size_t i = 0; i < jobs.size() + kLead; ++i) {
      if (i < jobs.size()) HK_TRY(WritePowers(jobs[i]));
      if (i >= kLead) HK_TRY(WriteOutput(jobs[i - kLead]));
    }
    // The weights are rounded, so a mean of finite values can still overflow.
    return Scan(l_.writer, *out_);
  }

 private:
  // The heads of q, k or v, in a grid of their own.
  Result<TileGrid> Fetch(Attention::Input input, const Tiling& tiling) const {
    const bool transposes = tiling.matrices.transposed;
    const Attention::Source source = attention_.sources[input];
    const Matrices whole = {shape_[0], transposes ? tiling.matrices.cols : tiling.matrices.rows,
                            source.columns};
    const TileGrid* from = HK_TRY(l_.store.Tiles(op_.inputs[input], {whole}));
    TileGrid grid = NewGrid(l_.writer, tiling);
    HK_TRY(Retile(l_.writer, *from, grid, transposes, source.first_column / kTileSide));
    return grid;
  }

  // HMX adds the mask, as one more product, before it scales the sum.
  Status PrepareMask(int key_rows, int group) {
    const TensorId id = op_.inputs[Attention::kMask];
    const graph::Dims shape = l_[id].shape;
    mask_stack_ = shape.first(shape.size() - 2);
    const Matrices transposed = {graph::ElementCount(mask_stack_), attention_.keys,
                                 shape[mask_stack_.size()], true};
    mask_ = HK_TRY(l_.store.Tiles(
        id, {transposed, Order::kByRows, key_rows, std::min(group, kMaxBlockTiles / key_rows)}));
    if (transposed.cols > 1) {
      mask_factors_ = HK_TRY(DiagonalTile(l_.writer, 1 / attention_.scale));
    } else {
      // One column, spread over all queries by a first row of factors.
      const graph::Constant row = graph::Constant::Filled(kTileSide, 1 / attention_.scale);
      mask_factors_ = HK_TRY(PackConstant(l_.writer, row, {{1, 1, kTileSide}})).At(0, 0, 0);
    }
    return {};
  }

  Status WritePowers(Job& job) const {
    const int column_bytes = keys_ * kTileBytes;
    const Argument scores = l_.writer.NewBlock(job.queries * column_bytes);
    const int first = job.head * depth_;
    for (int key = 0; key < keys_; key += k_->tiling().block_rows) {
      GemmKernel kernel = {.m = std::min(k_->tiling().block_rows, keys_ - key),
                           .n = job.queries,
                           .k = depth_,
                           .a_row_stride = k_->StridesAt(key, first).row,
                           .b_col_stride = q_->StridesAt(first, job.query).col,
                           .out = {kTileBytes, column_bytes}};
      Arguments arguments = {k_->At(job.batch, key, first), q_->At(job.batch, first, job.query),
                             scale_.At(0), Written(scores + key * kTileBytes)};
      if (mask_ != nullptr) {
        const bool per_query = mask_->matrices().cols > 1;
        const int64_t matrix = job.batch * shape_[2] + job.head;
        const Area at = {graph::BroadcastIndex(mask_stack_, attention_.stack, matrix), key,
                         per_query ? job.query : 0};
        kernel.addend = {mask_->StridesAt(at).row, per_query ? kTileBytes : 0};
        arguments[4] = mask_->At(at);
        arguments[5] = mask_factors_;
      }
      HK_TRY(l_.writer.Hmx(kernel, arguments));
    }

    job.powers = l_.writer.NewBlock(job.queries * column_bytes);
    job.tables = l_.writer.NewBlock(job.queries * kernels::kBiasTableBytes);
    const int queries = q_->ExtentOf({.col = job.query, .cols = job.queries}).cols;
    return l_.writer.Hvx(kernels::AttentionSoftmaxKernel{static_cast<int>(attention_.keys), queries,
                                                         mask_ != nullptr},
                         {Written(job.powers), Written(job.tables), scores});
  }

  Status WriteOutput(const Job& job) const {
    const int rows = std::min(v_->tiling().block_rows, depth_);
    for (int row = job.head * depth_; row < (job.head + 1) * depth_; row += rows) {
      const GemmKernel kernel = {.m = rows,
                                 .n = job.queries,
                                 .k = keys_,
                                 .a_row_stride = keys_ * kTileBytes,
                                 .b_col_stride = keys_ * kTileBytes,
                                 .table_stride = kernels::kBiasTableBytes,
                                 .out = out_->StridesAt(row, job.query)};
      HK_TRY(l_.writer.Hmx(kernel, {v_->At(job.batch, row, 0), job.powers, job.tables,
                                    Written(out_->At(job.batch, row, job.query))}));
    }
    return {};
  }

  const Lowering& l_;
  const Op& op_;
  const Attention& attention_;
  const graph::Shape& shape_;  // batch, queries, heads, depth
  const int depth_;            // in tiles
  const int keys_;             // likewise
  std::optional<TileGrid> q_;
  std::optional<TileGrid> k_;
  std::optional<TileGrid> v_;
  const TileGrid* out_ = nullptr;
  const TileGrid* mask_ = nullptr;
  graph::Dims mask_stack_;
  Argument mask_factors_;
  BiasTables scale_;
};

}  // namespace

Status Lower(const Lowering& l, const Op& op, const Attention& attention) {
  return AttentionWriter(l, op, attention).Write();
}

}  // namespace hexkiln::compiler
