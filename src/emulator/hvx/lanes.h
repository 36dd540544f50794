// Vector registers as the compiler's own vector types, which it maps to any host's SIMD.
//
// HVX widens and narrows between the even and odd parts of a lane rather than across the register,
// so nearly everything is shifts and masks within the wider lanes: see Part and Join.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "emulator/core/registers.h"

// Every function that takes or returns lanes goes between these two. It is then inlined into each
// handler, and so compiled for that handler's instruction set. Without optimisation none is, and
// all share the baseline. Either way no call crosses the two, which is what -Wpsabi fears.
#pragma clang diagnostic ignored "-Wpsabi"
#ifdef __OPTIMIZE__
#define HK_BEGIN_INLINE \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define HK_END_INLINE _Pragma("clang attribute pop")
#else
#define HK_BEGIN_INLINE
#define HK_END_INLINE
#endif

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {

template <class T, int kBytes = kVectorBytes>
using Lanes = T __attribute__((ext_vector_type(kBytes / sizeof(T))));

// Named as in assembly: v0.b, v0.ub and so on.
using B = Lanes<int8_t>;
using UB = Lanes<uint8_t>;
using H = Lanes<int16_t>;
using UH = Lanes<uint16_t>;
using W = Lanes<int32_t>;
using UW = Lanes<uint32_t>;
using Q = B;  // a predicate register: each byte is 0 or -1

template <class L>
using LaneOf = std::remove_cvref_t<decltype(std::declval<L>()[0])>;
template <class L>
inline constexpr int kLaneBits = 8 * sizeof(LaneOf<L>);
template <class L>
inline constexpr int kLaneCount = sizeof(L) / sizeof(LaneOf<L>);

// The signed lanes that hold two of T each.
template <class T>
using Wider = std::conditional_t<sizeof(T) == 1, H, W>;

template <class L>
struct Pair {
  L low;
  L high;

  friend Pair operator+(Pair a, Pair b) { return {a.low + b.low, a.high + b.high}; }
  friend Pair operator|(Pair a, Pair b) { return {a.low | b.low, a.high | b.high}; }
};

// The same bits as lanes of T.
template <class T, class L>
Lanes<T, sizeof(L)> As(L x) {
  return __builtin_bit_cast(Lanes<T, sizeof(L)>, x);
}

template <class L>
auto AsSigned(L x) {
  return As<std::make_signed_t<LaneOf<L>>>(x);
}

template <class L>
auto AsUnsigned(L x) {
  return As<std::make_unsigned_t<LaneOf<L>>>(x);
}

// The same values, in as many lanes of T.
template <class T, class L>
auto Convert(L x) {
  return __builtin_convertvector(x, Lanes<T, kLaneCount<L> * sizeof(T)>);
}

// Repeats a scalar across the register.
template <class L, class T>
L Repeat(T scalar) {
  return As<LaneOf<L>>(Lanes<T>(scalar));
}

template <class L>
L Min(L a, std::type_identity_t<L> b) {
  return __builtin_elementwise_min(a, b);
}

template <class L>
L Max(L a, std::type_identity_t<L> b) {
  return __builtin_elementwise_max(a, b);
}

template <class L>
L Clamp(L x, std::type_identity_t<L> low, std::type_identity_t<L> high) {
  return Min(Max(x, low), high);
}

template <class L>
L Abs(L x) {
  return __builtin_elementwise_abs(x);
}

template <class L>
L AddSaturating(L a, L b) {
  return __builtin_elementwise_add_sat(a, b);
}

template <class L>
L SubtractSaturating(L a, L b) {
  return __builtin_elementwise_sub_sat(a, b);
}

// All ones in the negative lanes.
template <class L>
L SignMask(L x) {
  return x >> (kLaneBits<L> - 1);
}

// The upper half of each signed product.
template <class L>
L MultiplyHigh(L a, L b) {
  using Wide = std::conditional_t<kLaneBits<L> == 16, int32_t, int64_t>;
  return Convert<LaneOf<L>>((Convert<Wide>(a) * Convert<Wide>(b)) >> kLaneBits<L>);
}

// Byte by byte, whatever the lanes.
template <class L>
L Select(Q q, L if_set, L if_clear) {
  return As<LaneOf<L>>(q < 0 ? As<int8_t>(if_set) : As<int8_t>(if_clear));
}

// The T at `index` within each lane, extended to fill it.
template <class T, class L>
L Part(L x, int index) {
  constexpr int kSpare = kLaneBits<L> - 8 * sizeof(T);
  const L at_top = x << (kSpare - index * 8 * static_cast<int>(sizeof(T)));
  if constexpr (std::is_signed_v<T>) return As<LaneOf<L>>(AsSigned(at_top) >> kSpare);
  return As<LaneOf<L>>(AsUnsigned(at_top) >> kSpare);
}

// The even and the odd T of a register, as a widening instruction leaves them.
template <class T>
Pair<Wider<T>> Widen(Wider<T> x) {
  return {Part<T>(x, 0), Part<T>(x, 1)};
}

// Narrows two registers into the even and odd lanes of one, dropping the upper halves.
template <class L>
L Join(L even, L odd) {
  constexpr int kHalf = kLaneBits<L> / 2;
  return (even & ((1 << kHalf) - 1)) | (odd << kHalf);
}

// Limits each lane to the range of T.
template <class T, class L>
L Saturate(L x) {
  return Clamp(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

// A register's worth of bytes from `first` on, which is at most kVectorBytes.
inline UB BytesFrom(const Pair<UB>& pair, uint32_t first) {
  UB bytes;
  __builtin_memcpy(&bytes, reinterpret_cast<const uint8_t*>(&pair) + first, sizeof(bytes));
  return bytes;
}

// Lane i of the result is lane `source(i)` of a then b. `source` is a lambda without captures.
template <int kCount, class L, class Source>
auto Shuffle(L a, L b, Source /*source*/) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, Source{}(kLane)...);
  }(std::make_integer_sequence<int, kCount>{});
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
