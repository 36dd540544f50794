#include "kernels/windows.h"

#include <algorithm>
#include <deque>

#include "base/math.h"

namespace hexkiln::kernels {
namespace {

using jit::Builder;
using jit::Hf;
using jit::Pointer;
using jit::Vec;
using Row = GatherKernel::Row;

constexpr int kHalvesPerVector = kVectorBytes / 2;

// Pairs up rows of the sources, and keeps the latest vectors in registers.
class RowReader {
 public:
  RowReader(std::span<const Pointer> sources, Vec fill) : sources_(sources), fill_(fill) {}

  Vec Pair(Row first, Row second) {
    const Vec low = Holding(first);
    const Vec high = Holding(second);
    // The fill is in both halves.
    const bool low_is_odd = IsOdd(first.source < 0 ? second : first);
    const bool high_is_odd = IsOdd(second.source < 0 ? first : second);
    if (low.id == high.id && (first.source < 0 || (!low_is_odd && high_is_odd))) return low;
    if (high_is_odd) return InterleaveOddH(high, low_is_odd ? low : InterleaveEvenH(low, low));
    return InterleaveEvenH(high, low_is_odd ? ShiftRightUW(low, 16) : low);
  }

 private:
  static constexpr size_t kKept = 4;

  static bool IsOdd(Row row) { return row.offset % kVectorBytes != 0; }

  Vec Holding(Row row) {
    if (row.source < 0) return fill_;
    row.offset -= row.offset % kVectorBytes;
    for (const auto& [kept, vector] : latest_) {
      if (kept == row) return vector;
    }
    if (latest_.size() == kKept) latest_.pop_front();
    return latest_.emplace_back(row, Load(sources_[row.source], row.offset)).second;
  }

  std::span<const Pointer> sources_;
  Vec fill_;
  std::deque<std::pair<Row, Vec>> latest_;
};

// Keeps the halves from `begin` up to `end`, and zeroes the others.
Vec KeepRange(Vec x, int begin, int end) {
  if (begin <= 0 && end >= kHalvesPerVector) return x;
  std::array<uint8_t, kVectorBytes> mask;
  for (int i = 0; i < kVectorBytes; ++i) mask[i] = i / 2 >= begin && i / 2 < end ? 0xff : 0;
  return x & x.builder->Table(mask);
}

}  // namespace

std::string GatherKernel::Name() const {
  static_assert(std::has_unique_object_representations_v<Move>);
  const std::string_view bytes(reinterpret_cast<const char*>(moves.data()),
                               moves.size() * sizeof(Move));
  return fmt::format("gather_{}x{}_c{}_k{:x}_{:x}", moves.size(), columns, to_col_stride, fill,
                     std::hash<std::string_view>{}(bytes));
}

Result<jit::Compiled> GatherKernel::Emit() const {
  // In the order of the source, so that a pair is made once and goes to all windows that hold it.
  std::vector<Move> sorted = moves;
  std::ranges::stable_sort(sorted, {}, [](const Move& move) {
    return std::pair(move.rows[move.rows[0].source < 0], move.rows);
  });

  Builder b;
  const Pointer target = b.PointerArgument();
  std::array<Pointer, kMaxSources> sources;
  for (Pointer& source : sources) source = b.PointerArgument();
  b.Repeat(columns, [&] {
    RowReader reader(sources, SplatH(b, fill));
    Vec pair;
    for (size_t i = 0; i < sorted.size(); ++i) {
      const auto& rows = sorted[i].rows;
      if (i == 0 || rows != sorted[i - 1].rows) pair = reader.Pair(rows[0], rows[1]);
      Store(target, sorted[i].to, pair);
    }
    target.Advance(to_col_stride);
    for (const Pointer& source : sources) source.Advance(kTileBytes);
  });
  return b.Finish(b.Splat(0));
}

std::string MaximumKernel::Name() const {
  return fmt::format("maximum_{}_{}_{}_{}", extent, taps, from_row_stride, to);
}

Result<jit::Compiled> MaximumKernel::Emit() const {
  Builder b;
  const Pointer out = b.PointerArgument();
  const Pointer windows = b.PointerArgument();
  const Strides from = {from_row_stride, taps * kTileBytes};
  ForEachTile({{{out, to}, {windows, from}}}, extent, [&](Extent valid) {
    std::vector<Hf> largest(CeilDiv(valid.rows, 2));
    for (int tap = 0; tap < taps; ++tap) {
      for (int i = 0; i < std::ssize(largest); ++i) {
        const Hf x{Load(windows, tap * kTileBytes + i * kVectorBytes)};
        largest[i] = tap == 0 ? x : Max(largest[i], x);
      }
    }
    for (int i = 0; i < std::ssize(largest); ++i) {
      Store(out, i * kVectorBytes, KeepValid(largest[i], 0, {kTileSide, valid.cols}));
    }
  });
  return b.Finish(b.Splat(0));
}

std::string PadRowsKernel::Name() const {
  return fmt::format("pad_f{}_{}_{}_{}", 8 * from.element_bytes, from.extent, first, count);
}

Result<jit::Compiled> PadRowsKernel::Emit() const {
  Builder b;
  const Pointer target = b.PointerArgument();
  const Pointer source = b.PointerArgument();
  const OverflowWatch watch(b);
  const auto load = [&](int element) -> Vec {
    if (from.element_bytes == 2) return Load(source, 2 * element);
    const auto singles = [&](int at) { return ToQf32(jit::Sf{Load(source, 4 * at)}); };
    return DealH(ToHf(jit::Wide{singles(element), singles(element + kHalvesPerVector / 2)}));
  };
  b.Repeat(from.extent.rows, [&] {
    for (int element = 0; element < from.extent.cols; element += kHalvesPerVector) {
      const int begin = first - element;
      const bool is_padding = begin >= kHalvesPerVector || begin + count <= 0;
      Store(target, 2 * element,
            is_padding ? b.Splat(0) : watch.See({KeepRange(load(element), begin, begin + count)}));
    }
    target.Advance(2 * from.extent.cols);
    source.Advance(from.pitch());
  });
  return b.Finish(watch.largest());
}

int FoldKernel::pitch() const {
  const int last_load = (tiles_per_row - 1) * kTileSide * stride + (taps - 1) * dilation;
  return RoundUp(last_load + kHalvesPerVector, kHalvesPerVector);
}

std::string FoldKernel::Name() const {
  return fmt::format("fold_{}x{}x{}_t{}s{}d{}", channels, rows, tiles_per_row, taps, stride,
                     dilation);
}

Result<jit::Compiled> FoldKernel::Emit() const {
  Builder b;
  const Pointer tiles = b.PointerArgument();
  const Pointer source = b.PointerArgument();
  const int depth = channels * taps;
  const auto from_tap = [&](int k) {
    if (k >= depth) return b.Splat(0);
    return LoadUnaligned(source, 2 * (k / taps * rows * pitch() + k % taps * dilation));
  };
  // Two taps of 32 outputs: a vector of the transposed tile.
  const auto two_taps = [&](int k) {
    const Vec first = from_tap(k);
    const bool next_is_neighbour = k % taps + 1 < taps && dilation == 1;
    if (k >= depth || (stride == 2 && next_is_neighbour)) return first;
    const Vec second = from_tap(k + 1);
    return stride == 2 ? InterleaveEvenH(second, first) : Shuffle(first, second, -2).low;
  };
  b.Repeat(rows, [&] {
    b.Repeat(tiles_per_row, [&] {
      std::array<Vec, kTileVectors> tile;
      for (int i = 0; i < kTileVectors; ++i) tile[i] = two_taps(2 * i);
      Transpose(tile);
      for (int i = 0; i < kTileVectors; ++i) Store(tiles, i * kVectorBytes, tile[i]);
      tiles.Advance(kTileBytes);
      source.Advance(2 * kTileSide * stride);
    });
    source.Advance(2 * (pitch() - tiles_per_row * kTileSide * stride));
  });
  return b.Finish(b.Splat(0));
}

}  // namespace hexkiln::kernels
