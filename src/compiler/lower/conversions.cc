#include "compiler/lower/conversions.h"

#include <algorithm>

#include "kernels/chain.h"

namespace hexkiln::compiler {
namespace {

// Per task: enough to outweigh its start, and few enough to share a tensor among the threads.
constexpr int kStagedTiles = 16;
constexpr int kRetiledTiles = 16;

// Halves of a constant, as the rows and columns of one of its matrices.
class ConstantReader {
 public:
  explicit ConstantReader(const graph::Constant& constant)
      : bytes_(constant.bytes), is_half_(constant.type == graph::DataType::kFloat16) {}

  uint16_t operator[](int64_t index) const {
    const uint8_t* data = bytes_->data();
    return is_half_ ? protocol::dense::Read<uint16_t>(data + 2 * index)
                    : FloatToHalf(protocol::dense::Read<float>(data + 4 * index));
  }

 private:
  std::shared_ptr<const std::vector<uint8_t>> bytes_;
  bool is_half_;
};

void PackTile(const ConstantReader& from, const Matrices& m, const Area& tile, Extent valid,
              uint16_t* to) {
  const int64_t row_step = m.transposed ? 1 : m.cols;
  const int64_t col_step = m.transposed ? m.rows : 1;
  const int64_t first =
      tile.batch * m.rows * m.cols + (tile.row * row_step + tile.col * col_step) * kTileSide;
  for (int r = 0; r < valid.rows; ++r) {
    for (int c = 0; c < valid.cols; ++c) {
      to[kernels::IndexInTile(r, c)] = from[first + r * row_step + c * col_step];
    }
  }
}

bool FitsAsMask(const graph::Constant& constant) {
  for (int64_t i = 0; i < constant.size(); ++i) {
    if (!(constant.FloatAt(i) <= kMaxHalf)) return false;
  }
  return true;
}

// An area of a dense tensor, and room for it in VTCM.
struct Staging {
  kernels::RowMajor layout;
  Argument block;
  Argument dense;
  int64_t dense_pitch;
};

Staging Stage(TaskWriter& writer, const TileGrid& grid, const Area& area, const Dense& dense) {
  const Matrices& m = grid.matrices();
  const kernels::RowMajor layout = {grid.ExtentOf(area), graph::ElementBytes(dense.type)};
  const int64_t first = (area.batch * m.rows + int64_t{area.row} * kTileSide) * m.cols +
                        int64_t{area.col} * kTileSide;
  return {layout, writer.NewBlock(layout.extent.rows * layout.pitch()),
          dense.at + first * layout.element_bytes, m.cols * layout.element_bytes};
}

}  // namespace

TileGrid NewGrid(TaskWriter& writer, const Tiling& tiling) {
  return {tiling, [&](uint32_t bytes) { return writer.NewBlock(bytes).buffer; }};
}

Result<TileGrid> PlaceTiles(TaskWriter& writer, const std::string& key, const Tiling& tiling,
                            FillTile fill) {
  auto fill_all = [tiling, fill = std::move(fill)](std::span<uint8_t> bytes) {
    // Here a block's id is its offset.
    uint32_t end = 0;
    const TileGrid grid(tiling, [&](uint32_t size) { return std::exchange(end, end + size); });
    for (const Area& tile : AreaCutter(tiling.matrices).Areas(1)) {
      const Argument place = grid.At(tile);
      fill(tile, grid.ExtentOf(tile),
           reinterpret_cast<uint16_t*>(&bytes[place.buffer + place.offset]));
    }
  };
  Address next = HK_TRY(writer.PlaceConstant(key, TotalBytes(tiling), std::move(fill_all)));
  return TileGrid(tiling, [&](uint32_t bytes) {
    const BufferId block = writer.NewBuffer({bytes, true, next});
    next.offset += bytes;
    return block;
  });
}

Result<TileGrid> PackConstant(TaskWriter& writer, const graph::Constant& constant,
                              const Tiling& request, bool as_mask) {
  const Tiling tiling = WithBlocks(request);
  const Matrices& m = tiling.matrices;
  const std::string key =
      constant.identity < 0
          ? ""
          : fmt::format("tiles {} {} {} {} {} {} {} {} {}", constant.identity, m.rows, m.cols,
                        m.transposed, static_cast<int>(tiling.order), tiling.block_rows,
                        tiling.block_cols, tiling.tile_bytes, as_mask);
  if (!writer.HasConstant(key) && !(as_mask ? FitsAsMask(constant) : constant.FitsHalf())) {
    return Unsupported("a constant is not finite, or is beyond the range of fp16 (65504)");
  }
  return PlaceTiles(writer, key, tiling, std::bind_front(PackTile, ConstantReader(constant), m));
}

Status Pack(TaskWriter& writer, const Dense& from, const TileGrid& to, kernels::Packing packing,
            Check blame) {
  for (const Area& area : AreaCutter(to.matrices()).CutAtBlocks(to).Areas(kStagedTiles)) {
    const Staging s = Stage(writer, to, area, from);
    writer.Transfer(MakeTransfer(s.block, s.dense, s.layout.row_bytes(), s.layout.extent.rows,
                                 s.layout.pitch(), s.dense_pitch),
                    Timing::kWhenNeeded);
    HK_TRY(writer.Hvx(kernels::PackKernel{s.layout, to.StridesAt(area), packing},
                      {Written(to.At(area)), s.block}, Timing::kWhenNeeded, blame));
  }
  return {};
}

Status Unpack(TaskWriter& writer, const TileGrid& from, const Dense& to) {
  for (const Area& area : AreaCutter(from.matrices()).CutAtBlocks(from).Areas(kStagedTiles)) {
    const Staging s = Stage(writer, from, area, to);
    HK_TRY(writer.Hvx(kernels::UnpackKernel{from.StridesAt(area), s.layout},
                      {Written(s.block), from.At(area)}));
    writer.Transfer(MakeTransfer(s.dense, s.block, s.layout.row_bytes(), s.layout.extent.rows,
                                 s.dense_pitch, s.layout.pitch()),
                    Timing::kWhenReady);
  }
  return {};
}

Status Retile(TaskWriter& writer, const TileGrid& from, const TileGrid& to, bool transposes,
              int first_col) {
  // Areas are in the source's orientation, and count from its first column that is wanted.
  const Tiling& target = to.tiling();
  AreaCutter cutter(transposes ? to.matrices().Transposed() : to.matrices());
  cutter.CutRows(from.tiling().block_rows).CutCols(from.tiling().block_cols, first_col);
  cutter.CutRows(transposes ? target.block_cols : target.block_rows);
  cutter.CutCols(transposes ? target.block_rows : target.block_cols);
  for (const Area& area : cutter.Areas(kRetiledTiles)) {
    const Area source = {area.batch, area.row, first_col + area.col, area.rows, area.cols};
    const Area place = transposes ? Area{area.batch, area.col, area.row} : area;
    HK_TRY(writer.Hvx(kernels::RetileKernel{from.ExtentOf(source), from.StridesAt(source),
                                            to.StridesAt(place), transposes},
                      {Written(to.At(place)), from.At(source)}, Timing::kWhenNeeded));
  }
  return {};
}

Status Scan(TaskWriter& writer, const TileGrid& grid) {
  for (const Area& area : AreaCutter(grid.matrices()).CutAtBlocks(grid).Areas()) {
    HK_TRY(
        writer.Hvx(kernels::ChainKernel{grid.ExtentOf(area), {{.strides = grid.StridesAt(area)}}},
                   {Number(0), grid.At(area)}));
  }
  return {};
}

}  // namespace hexkiln::compiler
