#include "emulator/hmx/datapath.h"

#include <algorithm>

namespace hexkiln::emulator::hmx {
namespace {

using enum ByteLayout;

template <ByteLayout kFrom, ByteLayout kTo>
void Rearrange(const uint8_t* __restrict from, uint8_t* __restrict to) {
  // Both layouts keep four rows in the same 128 bytes.
  for (int first = 0; first < kTileBytes; first += 4 * kColumns) {
    for (int c = 0; c < kColumns; ++c) {
      for (int row = 0; row < 4; ++row) {
        to[first + ByteIndex(kTo, row, c)] = from[first + ByteIndex(kFrom, row, c)];
      }
    }
  }
}

// Output row y reads input row y + offset, counted in the Y bits of the index alone.
const uint8_t* GatherWindow(const Multiply& multiply, const MultiplyData& data, Tile& window) {
  const int x_bits = (kByteRows - 1) & ~multiply.y_bits;
  for (int row = 0; row < kByteRows; ++row) {
    // Ones in the X bits pass the carry along.
    const int moved = (row | x_bits) + (multiply.row_offset & multiply.y_bits);
    const int source = (moved & multiply.y_bits) | (row & x_bits);
    const uint8_t* tile = moved < kByteRows ? data.activation : data.second_tile;
    for (int k = 0; k < kChannels; ++k) {
      window[ByteIndex(multiply.layout, row, k)] = tile[ByteIndex(multiply.layout, source, k)];
    }
  }
  return window.data();
}

// Each weight vector holds eight channels: the first four in the low nibbles.
void WidenNibbles(std::span<const uint8_t> nibbles, Tile& bytes) {
  for (size_t first = 0; first < nibbles.size(); first += kWeightVectorBytes) {
    uint8_t* low = &bytes[2 * first];
    uint8_t* high = low + kWeightVectorBytes;
    for (int i = 0; i < kWeightVectorBytes; ++i) {
      low[i] = ((nibbles[first + i] & 15) ^ 8) - 8;
      high[i] = ((nibbles[first + i] >> 4) ^ 8) - 8;
    }
  }
}

// The weights of one K-tile as a whole tile of halves or bytes, zero outside the given channels.
const uint8_t* WholeWeightTile(const Multiply& multiply, std::span<const uint8_t> weights,
                               int first_channel, Tile& scratch) {
  const bool whole = std::ssize(weights) == kChannels * multiply.BytesPerChannel();
  if (whole && !multiply.negate && multiply.element != Element::kNibble) return weights.data();
  scratch.fill(0);
  if (multiply.element == Element::kNibble) {
    WidenNibbles(weights, scratch);
  } else {
    std::ranges::copy(weights, &scratch[first_channel * multiply.BytesPerChannel()]);
  }
  if (multiply.negate) {
    for (int high_byte = 1; high_byte < kTileBytes; high_byte += 2) scratch[high_byte] ^= 0x80;
  }
  return scratch.data();
}

}  // namespace

Datapath::Datapath(target::Arch arch, bool exact, const HostKernels& kernels)
    : arch_(arch), kernels_(kernels) {
  for (auto& accumulator : floats_) {
    accumulator = exact ? MakeExactAccumulator(arch) : MakeFastAccumulator(kernels);
  }
}

void Datapath::ClearIntegers() { integers_ = {}; }

void Datapath::ClearFloats() {
  for (auto& accumulator : floats_) accumulator->Clear();
}

void Datapath::Accumulate(const Multiply& multiply, const MultiplyData& data) {
  const bool half = multiply.element == Element::kHalf;
  std::span<const uint8_t> stream = data.weights;
  Tile window;
  Tile rows;
  Tile scratch;
  for (int tile = 0; tile < multiply.TilesDone(); ++tile) {
    const uint8_t* activation = multiply.row_offset != 0 ? GatherWindow(multiply, data, window)
                                                         : data.activation + tile * kTileBytes;
    if (!half && multiply.layout == kInterleaved) {
      Rearrange<kInterleaved, kChannelMajor>(activation, rows.data());
      activation = rows.data();
    }
    const int first = tile == 0 ? multiply.first_channel : 0;
    const int end = tile == multiply.depth_tiles - 1 ? multiply.end_channel : kChannels;
    for (int other = 0; other < multiply.accumulators; ++other) {
      const auto bytes =
          std::min<size_t>((end - first) * multiply.BytesPerChannel(), stream.size());
      const uint8_t* weights = WholeWeightTile(multiply, stream.first(bytes), first, scratch);
      stream = stream.subspan(bytes);
      if (half) {
        floats_[current_ ^ other]->Multiply(activation, weights);
      } else {
        kernels_.multiply_bytes(activation, weights, integers_[current_ ^ other].data());
      }
    }
  }
}

void Datapath::LoadBias(int bank, std::span<const uint8_t> bytes) {
  std::memcpy(&banks_[bank].table, bytes.data(), bytes.size());
  banks_[bank].decoded.reset();
}

void Datapath::ConvertFloats(int bank, OutputRange range, bool retain) {
  auto& [table, decoded] = banks_[bank];
  if (!decoded) decoded = DecodeFloatBias(table, arch_);
  floats_[current_]->ReadOut(*decoded, range, converted_.data());
  converted_layout_ = kInterleaved;
  if (retain) return;
  floats_[current_]->Clear();
  SwapAccumulators();
}

void Datapath::ConvertIntegers(int bank, IntegerConversion conversion, bool retain) {
  ReadOutIntegers(integers_[current_], banks_[bank].table, conversion, converted_);
  converted_layout_ = kChannelMajor;
  if (retain) return;
  integers_[current_].fill(0);
  SwapAccumulators();
}

void Datapath::Store(ByteLayout layout, uint8_t* tile) const {
  if (layout == converted_layout_) {
    std::ranges::copy(converted_, tile);
  } else if (layout == kInterleaved) {
    Rearrange<kChannelMajor, kInterleaved>(converted_.data(), tile);
  } else {
    Rearrange<kInterleaved, kChannelMajor>(converted_.data(), tile);
  }
}

}  // namespace hexkiln::emulator::hmx
