// Plain loops for Hexagon, each written from a public description of what was measured. They owe
// nothing to the JIT. Time does not depend on the data, so they run on whatever memory holds.
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "job.h"

namespace hexkiln::calibration {
namespace {

constexpr uint32_t kVector = 128;
constexpr uint32_t kTile = 2048;
constexpr uint32_t kDeepest = 32;

constexpr uint32_t kActivations = kVtcm;
constexpr uint32_t kWeights = kVtcm + (2 << 20);
constexpr uint32_t kOutputs = kVtcm + (6 << 20);
constexpr uint32_t kScratch = kVtcm + (7 << 20);
constexpr uint32_t kTable = kScratch + (512 << 10);

volatile HVX_Vector& VectorAt(uint32_t address) { return *reinterpret_cast<HVX_Vector*>(address); }

constexpr uint32_t Min(uint32_t a, uint32_t b) { return a < b ? a : b; }
constexpr uint32_t Tiles(uint32_t elements) { return (elements + 31) / 32; }

// A panel of K-tiles takes a power of two, so that no packet crosses a 256 KiB boundary.
uint32_t PanelBytes(uint32_t k) {
  uint32_t bytes = kTile;
  while (bytes < Tiles(k) * kTile) bytes *= 2;
  return bytes;
}

// ---- HMX. LLVM 22 does not know it, so these are words, with r0 to r3 as their operands.

constexpr uint32_t kClearHalves = 0xa6e0c013;
constexpr uint32_t kClearIntegers = 0xa6e0c011;
constexpr uint32_t kLoadBias = 0x9200c3fe;
constexpr uint32_t kDeepHalves = 0x920041e2;
constexpr uint32_t kDeepBytes = 0x920041e0;
constexpr uint32_t kHalfWeights = 0x9202e3ef;
constexpr uint32_t kByteWeights = 0x9202e3e0;
constexpr uint32_t kWideByteWeights = 0x9202e3e8;
constexpr uint32_t kStoreHalves = 0xa6e0e104;
constexpr uint32_t kConvertBytes = 0xa6e0d710;
constexpr uint32_t kStoreConverted = 0xa6e0c118;

template <Operands kOperands>
constexpr uint32_t kWeightTile = kOperands == Operands::kBytes ? kTile / 2 : kTile;

template <uint32_t kWord>
void Hmx(uint32_t rs = 0, uint32_t rt = 0) {
  register uint32_t r0 asm("r0") = rs;
  register uint32_t r1 asm("r1") = rt;
  asm volatile(".word %2" : : "r"(r0), "r"(r1), "i"(kWord) : "memory");
}

template <Operands kOperands>
void MultiplyPacket(uint32_t activations, uint32_t weights, uint32_t k_tiles) {
  constexpr bool kHalves = kOperands == Operands::kHalves;
  constexpr bool kNarrow = kOperands == Operands::kBytes;
  register uint32_t r0 asm("r0") = activations;
  register uint32_t r1 asm("r1") = k_tiles * kTile - 1;
  register uint32_t r2 asm("r2") = weights;
  register uint32_t r3 asm("r3") = k_tiles * kWeightTile<kOperands> - 1;
  asm volatile(".word %4, %5"
               :
               : "r"(r0), "r"(r1), "r"(r2), "r"(r3), "i"(kHalves ? kDeepHalves : kDeepBytes),
                 "i"(kHalves   ? kHalfWeights
                     : kNarrow ? kByteWeights
                               : kWideByteWeights)
               : "memory");
}

template <Operands kOperands>
void Multiply(uint32_t activations, uint32_t weights, uint32_t k_tiles) {
  for (uint32_t done = 0; done < k_tiles; done += kDeepest) {
    MultiplyPacket<kOperands>(activations + done * kTile, weights + done * kWeightTile<kOperands>,
                              Min(k_tiles - done, kDeepest));
  }
}

void PrepareHmx(const Job& job) {
  Hmx<kClearHalves>();
  Hmx<kClearIntegers>();
  for (uint32_t bank = 0; bank < job.bias_banks; ++bank) Hmx<kLoadBias>(kTable + bank);
}

void ReadOutByte(uint32_t to, bool last, uint32_t bank = 0) {
  Hmx<kConvertBytes>(bank << 12 | (last ? 2 : 3));
  Hmx<kStoreConverted>(to, 0xf00);
}

// Each byte of a sum needs a table of its own, which a chip with one bank must load each time.
void ReadOutPlanes(const Job& job, uint32_t to) {
  for (uint32_t plane = 0; plane < 4; ++plane) {
    if (job.bias_banks == 1) Hmx<kLoadBias>(kTable);
    ReadOutByte(to + plane * kTile, plane == 3, job.bias_banks == 1 ? 0 : plane);
  }
}

// K fits one packet.
[[gnu::noinline]] void Gemm(uint32_t m_tiles, uint32_t n_tiles, uint32_t k_tiles) {
  __builtin_assume(m_tiles > 0 && n_tiles > 0);
  constexpr uint32_t kPanel = kDeepest * kTile;
  Hmx<kClearHalves>();
  Hmx<kLoadBias>(kTable);
  uint32_t output = kOutputs;
#pragma nounroll
  for (uint32_t row = 0; row < m_tiles; ++row) {
#pragma nounroll
    for (uint32_t column = 0; column < n_tiles; ++column, output += kTile) {
      MultiplyPacket<Operands::kHalves>(kActivations + row * kPanel, kWeights + column * kPanel,
                                        k_tiles);
      Hmx<kStoreHalves>(output);
    }
  }
}

// 128 packets of one shift or permute each, as in the kernel whose thread scaling Kokoro measured.
void ComputeVector() {
  asm volatile(
      ".rept 32\n"
      "v0.h = vasr(v0.h,v4.h)\n v1 = vdelta(v1,v4)\n v2.h = vasl(v2.h,v4.h)\n v3 = vrdelta(v3,v4)\n"
      ".endr" ::
          : "v0", "v1", "v2", "v3");
}

template <Operands kOperands>
void MultiplyBlocks(const Job& job) {
  for (uint32_t block = 0; block < job.repeats; ++block) {
    Multiply<kOperands>(kActivations, kWeights, Tiles(job.k));
    if (job.loop == Loop::kMultiply) continue;
    if (kOperands == Operands::kHalves) {
      Hmx<kStoreHalves>(kOutputs);
    } else {
      // Two bytes of each accumulator.
      for (uint32_t i = 0; i < (kOperands == Operands::kBytes ? 2 : 4); ++i) {
        ReadOutByte(kOutputs + i * kTile, i % 2 == 1);
      }
    }
    // About as long as the block itself takes.
    for (uint32_t i = 0; i < 2 && job.loop == Loop::kMultiplyWithOwnHvx; ++i) ComputeVector();
  }
}

void StorePair(uint32_t first, uint32_t second, HVX_VectorPair pair) {
  VectorAt(first) = Q6_V_lo_W(pair);
  VectorAt(second) = Q6_V_hi_W(pair);
}

void WidenHalves(uint32_t tile, uint32_t to) {
  for (uint32_t at = 0; at < kTile; at += kVector) {
    const HVX_VectorPair rows = Q6_Wqf32_vmpy_VhfVhf(VectorAt(tile + at), Q6_Vh_vsplat_R(0x3c00));
    VectorAt(to + 2 * at) = Q6_Vsf_equals_Vqf32(Q6_V_lo_W(rows));
    VectorAt(to + 2 * at + kVector) = Q6_Vsf_equals_Vqf32(Q6_V_hi_W(rows));
  }
}

void JoinPlanes(uint32_t planes, uint32_t to) {
  for (uint32_t at = planes; at < planes + kTile; at += kVector, to += 4 * kVector) {
    const HVX_VectorPair low = Q6_Wb_vshuffoe_VbVb(VectorAt(at + kTile), VectorAt(at));
    const HVX_VectorPair high =
        Q6_Wb_vshuffoe_VbVb(VectorAt(at + 3 * kTile), VectorAt(at + 2 * kTile));
    StorePair(to, to + 2 * kVector, Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(high), Q6_V_lo_W(low)));
    StorePair(to + kVector, to + 3 * kVector, Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(high), Q6_V_hi_W(low)));
  }
}

template <Operands kOperands>
void GemmTo32Bits(const Job& job) {
  constexpr bool kHalves = kOperands == Operands::kHalves;
  const auto buffer = [](uint32_t tile) { return kScratch + tile % 2 * 4 * kTile; };
  const auto finish = [&](uint32_t tile) {
    (kHalves ? WidenHalves : JoinPlanes)(buffer(tile), kOutputs + tile * 4 * kTile);
  };
  const uint32_t panel = PanelBytes(job.k);
  uint32_t tile = 0;
  for (uint32_t row = 0; row < Tiles(kHalves ? job.m : job.m / 2); ++row) {
    for (uint32_t column = 0; column < Tiles(job.n); ++column, ++tile) {
      Multiply<kOperands>(kActivations + row * panel, kWeights + column * panel, Tiles(job.k));
      kHalves ? Hmx<kStoreHalves>(buffer(tile)) : ReadOutPlanes(job, buffer(tile));
      if (tile > 0) finish(tile - 1);
    }
  }
  finish(tile - 1);
}

// ---- Memory.

constexpr uint32_t kChunk = 16 << 10;

void Prefetch(uint32_t address, uint32_t bytes) {
  __builtin_HEXAGON_Y5_l2fetch(reinterpret_cast<void*>(address),
                               uint64_t{kVector} << 32 | kVector << 16 | bytes / kVector);
}

// Calls `visit` for each vector's offset, with l2fetch two chunks ahead, as onnxsim does.
template <class Visit>
void Stream(uint32_t from, uint32_t bytes, Visit visit) {
  Prefetch(from, Min(bytes, 2 * kChunk));
  for (uint32_t chunk = 0; chunk < bytes; chunk += kChunk) {
    const uint32_t ahead = chunk + 2 * kChunk;
    if (ahead < bytes) Prefetch(from + ahead, Min(bytes - ahead, kChunk));
    for (uint32_t at = chunk; at < Min(bytes, chunk + kChunk); at += kVector) visit(at);
  }
}

void CopyIn(uint32_t from, uint32_t to, uint32_t bytes) {
  Stream(from, bytes, [&](uint32_t at) { VectorAt(to + at) = VectorAt(from + at); });
}

void ReadVectors(uint32_t from, uint32_t to, uint32_t bytes) {
  HVX_Vector sum = Q6_V_vzero();
  Stream(from, bytes, [&](uint32_t at) { sum = Q6_V_vxor_VV(sum, VectorAt(from + at)); });
  VectorAt(to) = sum;
}

template <class T>
void Copy(uint32_t from, uint32_t to, uint32_t bytes) {
  constexpr uint32_t kAtOnce = 4;
  for (uint32_t at = 0; at < bytes; at += kAtOnce * sizeof(T)) {
    T values[kAtOnce];
    for (uint32_t i = 0; i < kAtOnce; ++i) values[i] = reinterpret_cast<volatile T*>(from + at)[i];
    for (uint32_t i = 0; i < kAtOnce; ++i) reinterpret_cast<volatile T*>(to + at)[i] = values[i];
  }
}

void Dma(uint32_t from, uint32_t to, uint32_t bytes) {
  constexpr uint32_t kBypassCache = 3 << 28;
  alignas(16) uint32_t descriptor[] = {0, kBypassCache | bytes, from, to};
  asm volatile("release(%0):at\n dmstart(%0)\n r0 = dmwait" : : "r"(descriptor) : "r0", "memory");
}

// With l2fetch one block of 32 rows ahead.
void PackRows(uint32_t rows, uint32_t m, uint32_t k, uint32_t panel) {
  Prefetch(rows, 64 * k);
  for (uint32_t row = 0; row < m; row += 2) {
    if (row % 32 == 0 && row + 32 < m) Prefetch(rows + 2 * (row + 32) * k, 64 * k);
    for (uint32_t channel = 0; channel < k; channel += 64) {
      const uint32_t from = rows + 2 * (row * k + channel);
      const uint32_t to = kActivations + row / 32 * panel + channel / 32 * kTile + row % 32 * 64;
      StorePair(to, to + kTile, Q6_W_vshuff_VVR(VectorAt(from + 2 * k), VectorAt(from), -2));
    }
  }
}

// onnxsim's order: pack all of A; for each 64 columns, copy the weights and fill the bias table
// with scalar stores; for each 32 rows of those, multiply and then unpack.
void GemmFromDdr(uint32_t m, uint32_t n, uint32_t k) {
  const uint32_t w = kDdr + 2 * m * k;
  const uint32_t c = w + 2 * k * n;
  const uint32_t panel = PanelBytes(k);
  PackRows(kDdr, m, k, panel);
  for (uint32_t column = 0; column < n; column += 64) {
    for (uint32_t half = 0; half < 2; ++half) {
      CopyIn(w + 2 * (column + 32 * half) * k, kWeights + half * panel, 64 * k);
    }
    for (uint32_t i = 0; i < 64; ++i) reinterpret_cast<volatile uint32_t*>(kTable)[i] = 0;
    for (uint32_t row = 0; row < m; row += 32) {
      for (uint32_t half = 0; half < 2; ++half) {
        Hmx<kLoadBias>(kTable);
        Multiply<Operands::kHalves>(kActivations + row / 32 * panel, kWeights + half * panel,
                                    k / 32);
        Hmx<kStoreHalves>(kOutputs + half * kTile);
      }
      for (uint32_t pair = 0; pair < 16; ++pair) {
        const uint32_t from = kOutputs + pair * kVector;
        const uint32_t to = c + 2 * ((row + 2 * pair) * n + column);
        StorePair(to, to + 2 * n, Q6_W_vdeal_VVR(VectorAt(from + kTile), VectorAt(from), -2));
      }
    }
  }
}

// ---- Dispatch.

void RunMatrixLoop(const Job& job) {
  using enum Operands;
  PrepareHmx(job);
  if (job.loop == Loop::kGemm) {
    const uint32_t m = Tiles(job.m), n = Tiles(job.n), k = Tiles(job.k);
    for (uint32_t left = job.repeats; left > 0; --left) Gemm(m, n, k);
  } else if (job.loop == Loop::kGemmTo32Bits) {
    job.operands == kHalves ? GemmTo32Bits<kHalves>(job) : GemmTo32Bits<kBytes>(job);
  } else if (job.loop == Loop::kGemmFromDdr) {
    asm volatile("syncht" ::: "memory");
    GemmFromDdr(job.m, job.n, job.k);
  } else if (job.operands == kHalves) {
    MultiplyBlocks<kHalves>(job);
  } else {
    job.operands == kBytes ? MultiplyBlocks<kBytes>(job) : MultiplyBlocks<kBytesBy64Columns>(job);
  }
}

void RunMemoryLoop(const Job& job, uint32_t thread) {
  const uint32_t ddr = kDdr + thread * job.bytes;
  const uint32_t vtcm = kVtcm + thread * job.bytes;
  switch (job.loop) {
    case Loop::kDmaIn:
      return Dma(ddr, vtcm, job.bytes);
    case Loop::kDmaOut:
      return Dma(vtcm, ddr, job.bytes);
    case Loop::kVectorRead:
      return ReadVectors(ddr, vtcm, job.bytes);
    case Loop::kPlainVectorRead:
      for (uint32_t at = 0; at < job.bytes; at += kVector) {
        [[maybe_unused]] const HVX_Vector value = VectorAt(ddr + at);
      }
      return;
    case Loop::kDmaInBesideVectorRead:
      return (thread % 2 == 0 ? Dma : ReadVectors)(ddr, vtcm, job.bytes);
    case Loop::kVectorCopyIn:
      return CopyIn(ddr, vtcm, job.bytes);
    case Loop::kVectorCopyOut:
      return Copy<HVX_Vector>(vtcm, ddr, job.bytes);
    case Loop::kScalarCopyIn:
      // memcpy prefetches its source.
      return Stream(ddr, job.bytes,
                    [&](uint32_t at) { Copy<uint64_t>(ddr + at, vtcm + at, kVector); });
    default:
      return Copy<uint64_t>(vtcm, ddr, job.bytes);
  }
}

// Each thread takes the same number of tiles, and the last what is left.
void RunComputeLoop(const Job& job, uint32_t thread) {
  uint32_t share = 0;
  while (share * job.threads < job.m) ++share;
  for (uint32_t tile = thread * share; tile < (thread + 1) * share && tile < job.m; ++tile) {
    for (uint32_t i = 0; i < job.repeats; ++i) ComputeVector();
  }
}

}  // namespace

// Every thread starts here. The first returns when all have finished.
extern "C" [[gnu::section(".text.entry")]] void RunJob(Job& job, uint32_t thread) {
  volatile uint32_t* finished = job.finished;
  if (job.loop == Loop::kVectorCompute) {
    RunComputeLoop(job, thread);
  } else if (job.loop >= Loop::kDmaIn) {
    RunMemoryLoop(job, thread);
  } else if (thread == 0) {
    RunMatrixLoop(job);
  } else {
    while (finished[0] == 0) ComputeVector();
  }
  asm volatile("syncht" ::: "memory");
  finished[thread] = 1;
  for (uint32_t other = 1; thread == 0 && other < job.threads; ++other) {
    while (finished[other] == 0) asm volatile("pause(#8)");
  }
}

}  // namespace hexkiln::calibration
