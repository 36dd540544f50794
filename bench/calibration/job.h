// What the host asks of the loops that run on the emulated DSP. Both sides include this.
#pragma once

#include <stdint.h>

namespace hexkiln::calibration {

inline constexpr uint32_t kDdr = 0x1000'0000;
inline constexpr uint32_t kDdrBytes = 8 << 20;
inline constexpr uint32_t kVtcm = 0xff00'0000;
inline constexpr uint32_t kVtcmBytes = 8 << 20;
inline constexpr uint32_t kMaxThreads = 6;

enum class Loop : uint32_t {
  // These take m, n and k, and keep their operands in VTCM.
  kGemm,      // fp16, as a function that clears and loads its bias table
  kMultiply,  // and nothing else
  kMultiplyAndReadOut,
  kMultiplyWithOwnHvx,
  kGemmTo32Bits,  // HVX widens each tile while HMX works on the next
  kGemmFromDdr,   // pack, copy weights, multiply, unpack

  // These take bytes, for each thread.
  kDmaIn,
  kDmaOut,
  kVectorRead,
  kPlainVectorRead,        // without l2fetch
  kDmaInBesideVectorRead,  // half of the threads do each
  kVectorCopyIn,
  kVectorCopyOut,
  kScalarCopyIn,
  kScalarCopyOut,

  kVectorCompute,  // the threads divide m tiles
};

enum class Operands : uint32_t { kHalves, kBytes, kBytesBy64Columns };

struct Job {
  Loop loop;
  Operands operands = Operands::kHalves;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  uint32_t bytes = 0;
  uint32_t repeats = 1;
  uint32_t threads = 1;  // beside a matrix loop, all but the first run HVX arithmetic
  uint32_t bias_banks = 1;
  uint32_t finished[kMaxThreads] = {};
};

}  // namespace hexkiln::calibration
