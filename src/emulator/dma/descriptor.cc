#include "emulator/dma/descriptor.h"

namespace hexkiln::emulator::dma {
namespace {

constexpr uint32_t kLow24 = 0xff'ffff;
constexpr uint32_t kCompressionBits = 3u << 26;
constexpr uint32_t kDestinationBypassBit = 1u << 28;
constexpr uint32_t kSourceBypassBit = 1u << 29;
constexpr uint32_t kOrderedBit = 1u << 30;

constexpr uint32_t kOneDimension = 0;
constexpr uint32_t kTwoDimensions = 1;
constexpr uint32_t kNarrowType = 0;  // 16-bit fields
constexpr uint32_t kWideType = 9;    // 24-bit fields, from v75

uint32_t Dimensions(uint32_t control) { return (control >> 24) & 3; }

Status DecodeRows(const DescriptorWords& words, target::Arch arch, Transfer& transfer) {
  const uint32_t type = words[4] & 0xff;
  if (type == kNarrowType) {
    transfer.row_bytes = words[5] & 0xffff;
    transfer.rows = words[5] >> 16;
    transfer.source.stride = words[6] & 0xffff;
    transfer.destination.stride = words[6] >> 16;
  } else if (type == kWideType && arch >= target::Arch::kV75) {
    transfer.row_bytes = words[5] & kLow24;
    transfer.rows = words[5] >> 24 | (words[6] & 0xff) << 8;
    transfer.source.stride = words[6] >> 8;
    transfer.destination.stride = words[kControlWord] & kLow24;
  } else {
    return BadInput("type {} is not known on {}", type, target::ArchName(arch));
  }
  if (words[7] != 0) return Unsupported("offsets ({:#x}) are not emulated", words[7]);
  if (transfer.rows > 1 && transfer.destination.stride < transfer.row_bytes) {
    return BadInput("rows of {} bytes overwrite each other at a stride of {}", transfer.row_bytes,
                    transfer.destination.stride);
  }
  return {};
}

}  // namespace

uint32_t DescriptorBytes(uint32_t control) {
  return Dimensions(control) == kOneDimension ? 16 : 32;
}

Result<Transfer> DecodeDescriptor(const DescriptorWords& words, target::Arch arch) {
  const uint32_t control = words[kControlWord];
  if (Dimensions(control) > kTwoDimensions) {
    return BadInput("the size field of its control word {:#x} is neither 1-D nor 2-D", control);
  }
  if ((control & kCompressionBits) != 0) return Unsupported("compression is not emulated");
  Transfer transfer = {
      .source = {.address = words[2], .bypass_cache = (control & kSourceBypassBit) != 0},
      .destination = {.address = words[3], .bypass_cache = (control & kDestinationBypassBit) != 0},
      .row_bytes = control & kLow24,
      .rows = 1,
      .ordered = (control & kOrderedBit) != 0,
  };
  if (Dimensions(control) == kTwoDimensions) HK_TRY(DecodeRows(words, arch, transfer));
  // No source says what the engine does with these; llama.cpp takes care never to submit one.
  if (transfer.row_bytes == 0 || transfer.rows == 0) return BadInput("it moves no bytes");
  return transfer;
}

}  // namespace hexkiln::emulator::dma
