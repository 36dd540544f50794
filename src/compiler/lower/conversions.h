// Tasks that turn one form of a tensor into another.
#pragma once

#include <string>

#include "compiler/lower/task_writer.h"
#include "compiler/tiling.h"
#include "graph/constant.h"
#include "kernels/layout.h"

namespace hexkiln::compiler {

// Row-major, in DDR. A float tensor may be stored as fp16 whatever its type.
struct Dense {
  Argument at;
  graph::DataType type;
};

// Blocks that tasks are yet to fill.
TileGrid NewGrid(TaskWriter& writer, const Tiling& tiling);

// Constant tiles, which `fill` writes over zeros. `key` is as for PlaceConstant.
using FillTile = std::function<void(const Area& tile, Extent valid, uint16_t* halves)>;
Result<TileGrid> PlaceTiles(TaskWriter& writer, const std::string& key, const Tiling& tiling,
                            FillTile fill);

// Packs on the host; the blocks are fetched when they are needed.
Result<TileGrid> PackConstant(TaskWriter& writer, const graph::Constant& constant,
                              const Tiling& tiling, bool as_mask = false);

// `to` and `from` are not transposed.
Status Pack(TaskWriter& writer, const Dense& from, const TileGrid& to, kernels::Packing packing,
            Check blame);
Status Unpack(TaskWriter& writer, const TileGrid& from, const Dense& to);

// Fills `to` with tiles of `from`, or with their transposes, starting at a column of tiles.
Status Retile(TaskWriter& writer, const TileGrid& from, const TileGrid& to, bool transposes,
              int first_col = 0);

// Looks for overflow in what HMX has written.
Status Scan(TaskWriter& writer, const TileGrid& grid);

}  // namespace hexkiln::compiler
