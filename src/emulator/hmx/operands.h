// What the registers of a multiply mean. The fields are those of Qualcomm's QEMU fork.
#pragma once

#include <cstdint>

#include "emulator/hmx/tile.h"
#include "target/soc.h"

namespace hexkiln::emulator::hmx {

enum class Element : uint8_t { kHalf, kByte, kNibble };

enum class Reach : uint8_t {
  kOneTile,
  kDeep,    // consecutive tiles along K
  kSingle,  // a window of rows that starts in one tile and ends in another
};

struct ActivationForm {
  Element element;
  Reach reach;
  ByteLayout layout = ByteLayout::kInterleaved;
};

struct WeightForm {
  Element element;
  bool deep = false;  // 64 columns: each K-tile has weights for both accumulators
};

struct Arguments {
  uint32_t rs;
  uint32_t rt;
};

// The unit drops what exceeds its work budget. onnxsim and ggml found 32 fp16 tiles to be the
// limit.
inline constexpr int kMaxDepthTiles = 32;
// In the address of fp16 weights.
inline constexpr uint32_t kNegateWeights = 1 << 5;

// One activation instruction with its weight instruction.
struct Multiply {
  Element element;  // of the weights
  ByteLayout layout;

  uint32_t activation;  // the first tile
  int depth_tiles;      // as asked for
  int first_channel;    // of the first tile
  int end_channel;      // of the last tile

  // A row's index has six bits, of which `y_bits` count along Y. An fp16 row is two of these rows.
  int y_bits;
  int row_offset;
  uint32_t second_tile;  // where a window with an offset ends

  uint32_t weights;
  uint32_t weight_range_bytes;  // as asked for
  int accumulators;
  bool negate;

  int BytesPerChannel() const;
  // The K-tiles that fit the work budget.
  int TilesDone() const;
  // Over the tiles done.
  int ChannelsDone() const;
  uint32_t WeightBytesNeeded() const { return ChannelsDone() * BytesPerChannel() * accumulators; }
};

Multiply DecodeMultiply(ActivationForm activation_form, Arguments activation,
                        WeightForm weight_form, Arguments weight, target::Arch arch);

}  // namespace hexkiln::emulator::hmx
