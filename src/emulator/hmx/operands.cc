#include "emulator/hmx/operands.h"

#include <algorithm>

#include "base/math.h"

namespace hexkiln::emulator::hmx {
namespace {

constexpr uint32_t kFieldMask = kTileBytes - 1;

// The low eleven bits of a register address a byte of a tile, and so name a row and a channel.
int RowField(uint32_t value, ByteLayout layout) {
  if (layout == ByteLayout::kChannelMajor) return (value >> 5) & 63;
  return ((value >> 5) & 60) | (value & 3);
}

int ChannelField(uint32_t value, ByteLayout layout) {
  return (layout == ByteLayout::kChannelMajor ? value : value >> 2) % kChannels;
}

// The channels of one step, to which channel limits widen.
int ChannelStep(Element element, target::Arch arch) {
  if (element == Element::kNibble) return kChannels;
  return element == Element::kHalf && arch >= target::Arch::kV75 ? 8 : 4;
}

}  // namespace

int Multiply::BytesPerChannel() const {
  if (element == Element::kHalf) return 2 * kColumns;
  return element == Element::kByte ? kColumns : kColumns / 2;
}

int Multiply::TilesDone() const {
  return std::min(depth_tiles, kMaxDepthTiles / (element == Element::kHalf ? accumulators : 1));
}

int Multiply::ChannelsDone() const {
  const int last_end = TilesDone() == depth_tiles ? end_channel : kChannels;
  return (TilesDone() - 1) * kChannels + last_end - first_channel;
}

Multiply DecodeMultiply(ActivationForm activation_form, Arguments activation,
                        WeightForm weight_form, Arguments weight, target::Arch arch) {
  const ByteLayout layout = activation_form.layout;
  const bool half = weight_form.element == Element::kHalf;
  const int row_bits = half ? 62 : 63;
  const int step = ChannelStep(weight_form.element, arch);
  const uint32_t tile = activation.rs & ~kFieldMask;
  const uint32_t distance = activation.rt & ~kFieldMask;
  return {
      .element = weight_form.element,
      .layout = layout,
      .activation = tile,
      .depth_tiles =
          activation_form.reach == Reach::kDeep ? static_cast<int>(distance / kTileBytes) + 1 : 1,
      .first_channel = ChannelField(activation.rs, layout) / step * step,
      .end_channel = RoundUp(ChannelField(activation.rt, layout) + 1, step),
      .y_bits = RowField(activation.rt, layout) & row_bits,
      .row_offset =
          activation_form.reach == Reach::kSingle ? RowField(activation.rs, layout) & row_bits : 0,
      .second_tile = tile + distance,
      .weights = weight.rs / kWeightVectorBytes * kWeightVectorBytes,
      // A range of 4 GiB would wrap to zero.
      .weight_range_bytes =
          (std::min<uint32_t>(weight.rt, INT32_MAX) | (kWeightVectorBytes - 1)) + 1,
      .accumulators = weight_form.deep ? 2 : 1,
      .negate = half && (weight.rs & kNegateWeights) != 0,
  };
}

}  // namespace hexkiln::emulator::hmx
