// A convolution is the product of its windows and its weights; a max pool reduces the same windows.
#include <algorithm>
#include <numeric>

#include "compiler/lower/product.h"
#include "compiler/lower/windows.h"
#include "kernels/windows.h"

namespace hexkiln::compiler {
namespace {

using graph::Conv;

constexpr int kReducedTiles = 64;  // of windows, in one task

// Weights as the right operand, whose rows are (tile of channels, tap, channel).
//
// Groups make that matrix block-diagonal. It is kept as sections, each the fewest groups that fill
// whole tiles on both sides: for a depthwise convolution, 32 of them and a diagonal for each tap.
class Filters {
 public:
  Filters(const graph::Tensor& weights, int64_t groups, int folded_taps)
      : constant_(*weights.constant),
        outputs_(weights.shape[0]),
        group_outputs_(outputs_ / groups),
        group_inputs_(weights.shape[1] * folded_taps),
        taps_(weights.size() / outputs_ / group_inputs_),
        folded_taps_(folded_taps),
        groups_(groups),
        section_groups_(std::min(
            groups, kTileSide / std::gcd(std::gcd(group_inputs_, group_outputs_), kTileSide))) {}

  // In tiles.
  int depth() const { return CeilDiv(section_groups_ * group_inputs_, kTileSide) * taps_; }
  int section_cols() const {
    return section_groups_ == groups_ ? 0 : section_groups_ * group_outputs_ / kTileSide;
  }

  Result<TileGrid> Place(TaskWriter& writer) const {
    const std::string key =
        constant_.identity < 0
            ? ""
            : fmt::format("filters {} {} {}", constant_.identity, groups_, folded_taps_);
    if (!writer.HasConstant(key) && !constant_.FitsHalf()) {
      return Unsupported("a weight is not finite, or is beyond the range of fp16 (65504)");
    }
    const int length = std::min(depth(), DeepBlockTiles(taps_));
    const Tiling tiling = {{1, int64_t{depth()} * kTileSide, outputs_},
                           Order::kByColumns,
                           length,
                           kMaxBlockTiles / length};
    return PlaceTiles(writer, key, tiling, std::bind_front(&Filters::Fill, *this));
  }

 private:
  void Fill(const Area& tile, Extent valid, uint16_t* to) const {
    const int64_t first_row = tile.row / taps_ * kTileSide;
    const int64_t tap = tile.row % taps_;
    for (int c = 0; c < valid.cols; ++c) {
      const int64_t output = int64_t{tile.col} * kTileSide + c;
      // Where in the tile this output's group begins.
      const int64_t begin = output / group_outputs_ % section_groups_ * group_inputs_ - first_row;
      const int64_t end = std::min<int64_t>(begin + group_inputs_, kTileSide);
      for (int64_t r = std::max<int64_t>(begin, 0); r < end; ++r) {
        const int64_t input = output * group_inputs_ + r - begin;
        // A folded input is (channel, tap along x), with the taps along y between them.
        const int64_t folded = folded_taps_ == 1 ? 0 : input % folded_taps_;
        to[kernels::IndexInTile(r, c)] =
            Half((input - folded) * taps_ + tap * folded_taps_ + folded);
      }
    }
  }

  uint16_t Half(int64_t index) const {
    return constant_.type == graph::DataType::kFloat16
               ? protocol::dense::Read<uint16_t>(constant_.bytes->data() + 2 * index)
               : FloatToHalf(constant_.FloatAt(index));
  }

  graph::Constant constant_;
  int64_t outputs_;
  int64_t group_outputs_;
  int64_t group_inputs_;
  int64_t taps_;
  int64_t folded_taps_;
  int64_t groups_;
  int64_t section_groups_;
};

}  // namespace

Status Lower(const Lowering& l, const graph::Op& op, const Conv& conv) {
  const TensorId x = op.inputs[Conv::kX];
  const graph::Shape& shape = l[op.output].shape;
  const Plane out = Plane::Of(shape);
  const bool folds = conv.groups == 1 && ShouldFold(l, x, conv.window, out);
  const Sweep sweep =
      HK_TRY(folds ? FoldedSweep(l, x, conv.window, out) : SweepOver(l, x, conv.window));
  const Filters filters(l[op.inputs[Conv::kWeights]], conv.groups, folds ? conv.window.x.taps : 1);
  const TileGrid weights = HK_TRY(filters.Place(l.writer));

  std::optional<graph::Constant> bias;
  if (const TensorId id = op.Input(Conv::kBias); id != graph::kNoTensor) bias = l[id].constant;
  Product product = {
      .b = &weights,
      .tables = HK_TRY(BiasTables::Create(l.writer, conv.scale, bias, 1, conv.ceiling)),
      .relu = conv.relu,
      .section_cols = filters.section_cols()};
  if (const TensorId id = op.Input(Conv::kAddend); id != graph::kNoTensor) {
    product.addend = HK_TRY(l.store.Tiles(id, {ImageMatrices(shape)}));
    product.identity = HK_TRY(DiagonalTile(l.writer, 1));
  }
  product.out = &l.store.DefineTiles(op.output, ImageTiling(shape));

  // Windows that are too many to wait in VTCM for the next group of weights are gathered again.
  const int groups = CeilDiv(weights.matrices().col_tiles(), GroupCols(l, weights));
  std::vector<TileGrid> windows;
  do {
    windows.push_back(HK_TRY(GatherWindows(l, sweep, out, filters.depth())));
  } while (std::ssize(windows) < groups &&
           TotalBytes(windows[0].tiling()) / shape[0] > l.vtcm_bytes / 3);
  for (int64_t i = 0; i < shape[0]; ++i) {
    for (int group = 0; group < groups; ++group) {
      product.a = &windows[group % windows.size()];
      HK_TRY(WriteProduct(l, product, i, 0, i, group));
    }
  }
  // What is clipped on both sides before it is rounded cannot overflow.
  return conv.ceiling ? Status{} : Scan(l.writer, *product.out);
}

Status Lower(const Lowering& l, const graph::Op& op, const graph::MaxPool& pool) {
  const graph::Shape& shape = l[op.output].shape;
  const int taps = pool.window.taps();
  const Sweep sweep = HK_TRY(SweepOver(l, op.inputs[0], pool.window));
  const TileGrid windows =
      HK_TRY(GatherWindows(l, sweep, Plane::Of(shape), taps, FloatToHalf(-kMaxHalf)));
  const TileGrid& out = l.store.DefineTiles(op.output, ImageTiling(shape));

  AreaCutter cutter(out.matrices());
  cutter.CutAtBlocks(out)
      .CutRows(windows.tiling().block_rows)
      .CutCols(windows.tiling().block_cols / taps);
  for (const Area& area : cutter.Areas(std::max(kReducedTiles / taps, 1))) {
    const Area from = {area.batch, area.row, area.col * taps};
    HK_TRY(l.writer.Hvx(kernels::MaximumKernel{out.ExtentOf(area), taps,
                                               windows.StridesAt(from).row, out.StridesAt(area)},
                        {Written(out.At(area)), windows.At(from)}));
  }
  return {};
}

}  // namespace hexkiln::compiler
