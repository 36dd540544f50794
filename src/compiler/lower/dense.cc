// Ops on row-major tensors in DDR: by DMA where the runs are long, else by the skel's kernels.
#include <algorithm>

#include "compiler/lower/lowering.h"
#include "graph/shapes.h"

namespace hexkiln::compiler {
namespace {

using graph::DataType;
using graph::DenseCall;
using graph::Op;

constexpr uint32_t kMinDmaRunBytes = 32;
constexpr int64_t kMaxSmallTransfers = 256;
constexpr int64_t kMaxTransfers = 1 << 16;
constexpr int64_t kSmallTransferBytes = 256;
constexpr uint32_t kThreadsPerCall = 4;
constexpr int64_t kMinElementsToShare = 4096;

// False if DMA does not suit the copy.
bool CopyByDma(TaskWriter& writer, const protocol::CopyParameters& copy, Argument to,
               Argument from) {
  // The longest axis gives a transfer's rows, and the others a transfer each.
  protocol::Walk walk = copy.walk;
  const auto longest = std::max_element(walk.size, walk.size + walk.rank) - walk.size;
  const uint32_t rows = std::exchange(walk.size[longest], 1);
  int64_t transfers = 1;
  for (uint32_t axis = 0; axis < walk.rank; ++axis) transfers *= walk.size[axis];
  const bool is_small = int64_t{rows} * copy.run_bytes <= kSmallTransferBytes;
  if (transfers > (is_small ? kMaxSmallTransfers : kMaxTransfers) ||
      (rows > 1 && (copy.run_bytes < kMinDmaRunBytes || walk.stride[1][longest] <= 0))) {
    return false;
  }
  protocol::dense::ForEach<2>(walk, [&](const int32_t* offset) {
    writer.Transfer(MakeTransfer(to + offset[0], from + offset[1], copy.run_bytes, rows,
                                 walk.stride[0][longest], walk.stride[1][longest]),
                    Timing::kWhenReady);
  });
  return true;
}

// Narrows a call to a range of its outermost axis, or of its indices.
template <class Parameters>
void Narrow(DenseCall& call, Parameters& p, uint32_t first, uint32_t count) {
  if constexpr (std::is_same_v<Parameters, protocol::GatherParameters>) {
    p.index_count = count;
    call.out_offset += int64_t{first} * p.run_bytes;
    call.inputs[1].offset += int64_t{first} * p.index_bytes;
  } else {
    p.walk.size[0] = count;
    call.out_offset += int64_t{first} * p.walk.stride[0][0];
    for (size_t i = 0; i < call.inputs.size(); ++i)
      call.inputs[i].offset += int64_t{first} * p.walk.stride[1 + i][0];
  }
}

uint32_t OuterSize(const protocol::GatherParameters& p) { return p.index_count; }
uint32_t OuterSize(const auto& p) { return p.walk.size[0]; }

// Calls that do the same between them, for as many threads.
std::vector<DenseCall> Share(const DenseCall& call, uint32_t threads) {
  const uint32_t total = std::visit([](const auto& p) { return OuterSize(p); }, call.parameters);
  const uint32_t step = CeilDiv(total, threads);
  std::vector<DenseCall> parts;
  for (uint32_t first = 0; first < total; first += step) {
    DenseCall& part = parts.emplace_back(call);
    std::visit([&](auto& p) { Narrow(part, p, first, std::min(step, total - first)); },
               part.parameters);
  }
  return parts;
}

// The matrices that a view transposes, if that is all that it does. Those given are tried first.
std::optional<Matrices> TransposedMatrices(const graph::Shape& shape, const graph::View& view,
                                           const TileGrid* existing) {
  const auto transposes = [&](const Matrices& m) {
    const graph::Shape split = {m.batch, m.cols, m.rows};
    const auto strides = graph::Restride(shape, view.strides, split);
    return strides && graph::SameStrides(split, *strides, {{m.rows * m.cols, 1, m.cols}});
  };
  if (existing != nullptr) {
    const Matrices& m = existing->matrices();
    if (transposes(m.transposed ? m.Transposed() : m)) return m;
  }
  const graph::Dims dims = shape;
  for (size_t first = 0; first < dims.size(); ++first) {
    for (size_t second = first + 1; second < dims.size(); ++second) {
      const Matrices m = {graph::ElementCount(dims.first(first)),
                          graph::ElementCount(dims.subspan(second)),
                          graph::ElementCount(dims.subspan(first, second - first))};
      // Tiles do not pay for small matrices.
      if (m.rows * m.cols >= kTileSide * kTileSide / 4 && transposes(m)) return m;
    }
  }
  return std::nullopt;
}

// Whether a Mask is the first to use the op's output, which may then be beyond what tiles hold.
bool FeedsMask(const Lowering& l, const Op& op) {
  const std::span later(&op, &l.function.ops.back() + 1);
  const auto user = std::ranges::find_if(
      later, [&](const Op& other) { return std::ranges::count(other.inputs, op.output) > 0; });
  return user != later.end() && user->As<graph::Mask>();
}

// The parts of a concatenation must be stored alike: as fp16, if they would be rounded anyway.
DataType TypeToJoinIn(const Lowering& l, const Op& op) {
  const bool all_in_half = std::ranges::all_of(op.inputs, [&](TensorId id) {
    return l[id].constant ? l[id].constant->FitsHalf() : l.store.FirstTiles(id) != nullptr;
  });
  return all_in_half ? DataType::kFloat16 : l[op.output].type;
}

}  // namespace

Status LowerDense(const Lowering& l, const Op& op) {
  const graph::Tensor& output = l[op.output];
  const auto common = op.As<graph::Concat>() ? std::optional(TypeToJoinIn(l, op)) : std::nullopt;
  std::vector<Argument> inputs;
  std::vector<DataType> stored;
  for (const TensorId id : op.inputs) {
    const Dense dense = id == graph::kNoTensor ? Dense{} : HK_TRY(l.store.AsDense(id, common));
    inputs.push_back(dense.at);
    stored.push_back(dense.type);
  }
  const Dense out = l.store.DefineDense(op.output, OnlyMovesElements(op) ? stored[0] : output.type);

  for (const DenseCall& call : graph::DenseCalls(l.function, op, stored, out.type)) {
    const auto* copy = std::get_if<protocol::CopyParameters>(&call.parameters);
    const DenseCall::Input from = call.inputs[0];
    if (copy &&
        CopyByDma(l.writer, *copy, out.at + call.out_offset, inputs[from.index] + from.offset))
      continue;
    for (const DenseCall& part :
         Share(call, output.size() < kMinElementsToShare ? 1 : kThreadsPerCall)) {
      HK_TRY(l.writer.Dense(part, out.at, inputs));
    }
  }
  return {};
}

Status Lower(const Lowering& l, const Op& op, const graph::View& view) {
  const TensorId x = op.inputs[0];
  const TileGrid* grid = l.store.FirstTiles(x);
  const bool keeps_all = view.offset == 0 && l[x].size() == l[op.output].size();
  if (keeps_all && graph::IsFloat(l[x].type) && (grid != nullptr || !FeedsMask(l, op))) {
    if (const auto matrices = TransposedMatrices(l[op.output].shape, view, grid)) {
      if (grid == nullptr || grid->matrices() != *matrices)
        grid = HK_TRY(l.store.Tiles(x, {*matrices}));
      l.store.DefineTiles(op.output, grid->OfTransposedTensor());
      return {};
    }
  }
  return LowerDense(l, op);
}

}  // namespace hexkiln::compiler
