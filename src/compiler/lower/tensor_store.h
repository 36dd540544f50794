#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/lower/conversions.h"
#include "graph/function.h"

namespace hexkiln::compiler {

using graph::TensorId;

// Knows the forms in which each tensor exists, and makes another when an op asks for it. So a
// reshape costs nothing, and a transposition only where a consumer needs it.
class TensorStore {
 public:
  TensorStore(const graph::Function& function, TaskWriter& writer);

  // Grids stay valid as long as the store.
  Result<const TileGrid*> Tiles(TensorId id, Tiling wanted);
  // Like Tiles, but they may hold -inf, so no other consumer gets them.
  Result<TileGrid> TilesOfMask(TensorId id, const Tiling& wanted);
  // Whether it is at hand in fp32; if so, what its tiles lack of that.
  bool HasRemainders(TensorId id) const;
  Result<TileGrid> Remainders(TensorId id, const Tiling& wanted);

  Result<Dense> AsDense(TensorId id, std::optional<graph::DataType> type = {});
  Status CopyTo(TensorId id, const Dense& target);

  // The tiles that its producer wrote, if any: a consumer that can work on them should.
  const TileGrid* FirstTiles(TensorId id) const;

  // Its rows along the last axis, grouped into matrices as they are in those tiles.
  Matrices Rows(TensorId id) const;

  // What to blame if it does not fit fp16.
  Check Origin(TensorId id) { return FormsOf(id).origin; }

  // For the current op's output.
  const TileGrid& DefineTiles(TensorId id, TileGrid grid);
  const TileGrid& DefineTiles(TensorId id, const Tiling& tiling);
  Dense DefineDense(TensorId id, graph::DataType type);

  void DefineInput(TensorId id, int32_t index, const Dense& place);
  void DefineAlias(TensorId id, TensorId same);

 private:
  struct Forms {
    std::optional<graph::Constant> constant;
    std::optional<Dense> dense;
    std::deque<TileGrid> grids;
    Check origin = {};
  };

  Forms& Define(TensorId id);
  Forms& FormsOf(TensorId id);
  Dense NewDense(TensorId id, graph::DataType type);
  Result<TileGrid> PackDense(TensorId id, const Tiling& upright, kernels::Packing packing);
  Result<TileGrid> MakeTiles(TensorId id, const Tiling& wanted);

  const graph::Function& function_;
  TaskWriter& writer_;
  std::vector<std::shared_ptr<Forms>> forms_;
};

}  // namespace hexkiln::compiler
