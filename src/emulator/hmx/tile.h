// The layouts of HMX operands. Public sources agree on them: Qualcomm's QEMU fork, and one-hot
// probes on v69, v73 and v79 by onnxsim and tilelang-hexagon.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace hexkiln::emulator::hmx {

inline constexpr int kTileBytes = 2048;  // also the alignment of activations and outputs
inline constexpr int kChannels = 32;     // the K of one tile
inline constexpr int kColumns = 32;
inline constexpr int kHalfRows = 32;
inline constexpr int kByteRows = 64;
inline constexpr int kHalfElements = kHalfRows * kColumns;
inline constexpr int kWeightVectorBytes = 128;  // weights are aligned and counted in these

using Tile = std::array<uint8_t, kTileBytes>;

// An fp16 tile interleaves pairs of rows; a weight tile's rows are its channels.
inline constexpr int kRowPairElements = 2 * kColumns;
constexpr int HalfIndex(int row, int column) {
  return kRowPairElements * (row / 2) + 2 * column + row % 2;
}

enum class ByteLayout {
  kInterleaved,   // four rows at a time; two of them make one row of 16-bit values
  kChannelMajor,  // row after row, the `:cm` forms
};

// Byte weights are interleaved, with channels as rows.
constexpr int ByteIndex(ByteLayout layout, int row, int column) {
  return layout == ByteLayout::kChannelMajor ? kColumns * row + column
                                             : 4 * kColumns * (row / 4) + 4 * column + row % 4;
}

inline uint16_t LoadHalf(const uint8_t* tile, int index) {
  uint16_t half = 0;
  std::memcpy(&half, tile + sizeof half * index, sizeof half);
  return half;
}

inline void StoreHalf(uint8_t* tile, int index, uint16_t half) {
  std::memcpy(tile + sizeof half * index, &half, sizeof half);
}

}  // namespace hexkiln::emulator::hmx
