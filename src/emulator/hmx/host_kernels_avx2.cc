#include "emulator/hmx/host_kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define HK_AVX2 [[gnu::target("avx2,fma,f16c")]]

namespace hexkiln::emulator::hmx {
namespace {

constexpr int kLanes = 8;
constexpr int kBlockRowPairs = 4;
constexpr int kBlockElements = kBlockRowPairs * kRowPairElements;

HK_AVX2 __m256i Load(const void* bytes) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(bytes));
}

// Converts `count` halves in order. False if they are all zero, as the padding of a tile is.
HK_AVX2 bool Widen(const uint8_t* halves, int count, float* values) {
  __m256i largest = _mm256_setzero_si256();
#pragma GCC unroll 4
  for (int i = 0; i < count; i += 2 * kLanes) {
    const auto* pair = reinterpret_cast<const __m128i*>(halves + 2 * i);
    largest = _mm256_max_epu16(largest, _mm256_slli_epi16(Load(pair), 1));
    _mm256_store_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128(pair)));
    _mm256_store_ps(values + i + kLanes, _mm256_cvtph_ps(_mm_loadu_si128(pair + 1)));
  }
  const __m256i top_binade = _mm256_subs_epu16(
      largest, _mm256_set1_epi16(static_cast<int16_t>((kHalfExponentMask << 1) - 1)));
  if (_mm256_testz_si256(top_binade, top_binade) == 0) {
    // F16C has taken these for infinities and NaNs.
    for (int i = 0; i < count; ++i) values[i] = DecodeHalf(LoadHalf(halves, i));
  }
  return _mm256_testz_si256(largest, largest) == 0;
}

// A vector holds four columns of two rows, as the tile does. So neither operand needs a shuffle:
// a row pair's activations are one broadcast load, and a channel's weights one duplicating load.
template <int kVectors>
HK_AVX2 void MultiplyBlock(const float* activation, const float* weights, float* sums) {
  __m256 sum[kBlockRowPairs][kVectors] = {};
  for (int pair = 0; pair < kChannels / 2; ++pair) {
#pragma GCC unroll 2
    for (int odd = 0; odd < 2; ++odd) {
      __m256 weight[kVectors];
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) {
        const float* both = weights + pair * kRowPairElements + v * kLanes;
        // Without this the compiler loads once and shuffles twice, on a port that the FMAs need.
        asm volatile("" ::: "memory");
        weight[v] = odd != 0 ? _mm256_movehdup_ps(_mm256_load_ps(both))
                             : _mm256_moveldup_ps(_mm256_load_ps(both));
      }
#pragma GCC unroll 4
      for (int r = 0; r < kBlockRowPairs; ++r) {
        double rows = 0;
        std::memcpy(&rows, activation + r * kRowPairElements + 4 * pair + 2 * odd, sizeof rows);
        const __m256 a = _mm256_castpd_ps(_mm256_set1_pd(rows));
#pragma GCC unroll 3
        for (int v = 0; v < kVectors; ++v) sum[r][v] = _mm256_fmadd_ps(a, weight[v], sum[r][v]);
      }
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < kBlockRowPairs; ++r) {
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) {
      float* out = sums + r * kRowPairElements + v * kLanes;
      _mm256_storeu_ps(out, _mm256_add_ps(_mm256_loadu_ps(out), sum[r][v]));
    }
  }
}

HK_AVX2 void MultiplyHalves(const uint8_t* activation, const uint8_t* weights, float* sums) {
  alignas(64) float weight[kHalfElements];
  alignas(64) float block[kBlockElements];
  if (!Widen(weights, kHalfElements, weight)) return;
  for (int first = 0; first < kHalfElements; first += kBlockElements) {
    if (!Widen(activation + 2 * first, kBlockElements, block)) continue;
    // Twelve sums, three weights and one activation fill the sixteen registers.
    MultiplyBlock<3>(block, weight, sums + first);
    MultiplyBlock<3>(block, weight + 3 * kLanes, sums + first + 3 * kLanes);
    MultiplyBlock<2>(block, weight + 6 * kLanes, sums + first + 6 * kLanes);
  }
}

HK_AVX2 __m256 KeepReadOutBits(__m256 value) {
  const __m256i dropped = _mm256_set1_epi32(kDroppedFloatBits);
  const __m256i bits = _mm256_castps_si256(value);
  const __m256i sticky = _mm256_add_epi32(_mm256_and_si256(bits, dropped), dropped);
  return _mm256_castsi256_ps(_mm256_andnot_si256(dropped, _mm256_or_si256(bits, sticky)));
}

HK_AVX2 __m128i EncodeHalves(__m256 value) {
  const __m256 magnitude = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), value);
  const __m256 large = _mm256_cmp_ps(magnitude, _mm256_set1_ps(kHalvingThreshold), _CMP_GE_OQ);
  if (_mm256_testz_ps(large, large) != 0) return _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
  alignas(32) float values[kLanes];
  alignas(16) uint16_t halves[kLanes];
  _mm256_store_ps(values, value);
  for (int i = 0; i < kLanes; ++i) halves[i] = EncodeHalf(values[i]);
  return _mm_load_si128(reinterpret_cast<const __m128i*>(halves));
}

HK_AVX2 void ReadOutHalves(const float* sums, const FloatBias& bias, OutputRange range,
                           uint8_t* tile) {
  const __m256 lowest = _mm256_set1_ps(range.lowest);
  const __m256 highest = _mm256_set1_ps(range.highest);
  for (int lane = 0; lane < kRowPairElements; lane += kLanes) {
    const __m256 input = _mm256_loadu_ps(&bias.input[lane]);
    const __m256 above_zero = _mm256_loadu_ps(&bias.above_zero[lane]);
    const __m256 below_zero = _mm256_loadu_ps(&bias.below_zero[lane]);
    const __m256 output = _mm256_loadu_ps(&bias.output[lane]);
    for (int i = lane; i < kHalfElements; i += kRowPairElements) {
      const __m256 x = KeepReadOutBits(_mm256_add_ps(_mm256_loadu_ps(sums + i), input));
      const __m256 out = _mm256_fmadd_ps(x, _mm256_blendv_ps(above_zero, below_zero, x), output);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(tile + 2 * i),
                       EncodeHalves(_mm256_min_ps(highest, _mm256_max_ps(lowest, out))));
    }
  }
}

// A 32-bit lane holds four channels of one row or column. Both operands are split into the even
// and the odd two, as 16-bit pairs, because the byte form of the multiply would saturate.
HK_AVX2 void MultiplyBytes(const uint8_t* activation, const uint8_t* weights, uint32_t* sums) {
  constexpr int kQuads = kChannels / 4;
  constexpr int kVectors = kColumns / kLanes;
  constexpr int kRows = 2;
  __m256i weight[2][kQuads][kVectors];
  for (int quad = 0; quad < kQuads; ++quad) {
    for (int v = 0; v < kVectors; ++v) {
      const __m256i bytes = Load(weights + sizeof bytes * (quad * kVectors + v));
      weight[0][quad][v] = _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8);
      weight[1][quad][v] = _mm256_srai_epi16(bytes, 8);
    }
  }
  alignas(32) int32_t pairs[kByteRows][2][kQuads];
  for (int row = 0; row < kByteRows; ++row) {
    const __m256i bytes = Load(activation + row * kChannels);
    auto* split = reinterpret_cast<__m256i*>(pairs[row]);
    _mm256_store_si256(split, _mm256_and_si256(bytes, _mm256_set1_epi16(0xff)));
    _mm256_store_si256(split + 1, _mm256_srli_epi16(bytes, 8));
  }
  for (int row = 0; row < kByteRows; row += kRows) {
    auto* out = reinterpret_cast<__m256i*>(sums + row * kColumns);
    __m256i sum[kRows * kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kVectors; ++i) sum[i] = Load(out + i);
#pragma GCC unroll 1
    for (int step = 0; step < 2 * kQuads; ++step) {
      const int odd = step / kQuads;
      const int quad = step % kQuads;
#pragma GCC unroll 8
      for (int i = 0; i < kRows * kVectors; ++i) {
        const __m256i a = _mm256_set1_epi32(pairs[row + i / kVectors][odd][quad]);
        sum[i] = _mm256_add_epi32(sum[i], _mm256_madd_epi16(a, weight[odd][quad][i % kVectors]));
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kVectors; ++i) _mm256_storeu_si256(out + i, sum[i]);
  }
}

}  // namespace

const HostKernels* Avx2Kernels() {
  static constexpr HostKernels kKernels = {MultiplyHalves, ReadOutHalves, MultiplyBytes};
  const bool supported = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                         __builtin_cpu_supports("f16c");
  return supported ? &kKernels : nullptr;
}

}  // namespace hexkiln::emulator::hmx

#else

const hexkiln::emulator::hmx::HostKernels* hexkiln::emulator::hmx::Avx2Kernels() { return nullptr; }

#endif
