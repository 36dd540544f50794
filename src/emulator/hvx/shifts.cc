// Shifts, and the narrowing instructions that round or saturate.
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

template <class L>
constexpr auto kLeft = [](L u, uint32_t t) { return u << L(t % kLaneBits<L>); };
template <class L>
constexpr auto kRight = [](L u, uint32_t t) { return u >> L(t % kLaneBits<L>); };

// Each lane has a signed count of one more bit than it needs. A negative one shifts the other way.
template <class L, bool kLeftward>
constexpr auto kByLane = [](L u, L v) {
  constexpr int kBits = kLaneBits<L>;
  const L forward = v & (kBits - 1);
  const L back = ~v & (kBits - 1);  // one less than the distance, which may be the whole lane
  if constexpr (kLeftward) return (v & kBits) != 0 ? u >> back >> 1 : u << forward;
  return (v & kBits) != 0 ? u << back << 1 : u >> forward;
};

// Shifts Vu, as the upper word, into the lanes of Vxx, whose lower words fill the bits it vacates.
constexpr auto kShiftInto = [](Pair<W> x, W u, W v) {
  const auto shift = [&](auto bits) {
    return kByLane<decltype(bits), false>(bits, Convert<int64_t>(v));
  };
  const auto old = Convert<int64_t>(AsUnsigned(x.low));
  const auto result =
      shift(Convert<int64_t>(u) << 32) | ((old << 32 | old) & shift(decltype(old)(0xffff'ffff)));
  return Pair<W>{Convert<int32_t>(result), Convert<int32_t>(result >> 32)};
};

enum Rounding : bool { kDown, kNearest };

template <class T, Rounding kRounding, class L>
L ShiftAndSaturate(L x, L count) {
  const L last_bit_out = kRounding == kNearest ? (x << 1 >> count) & 1 : L{};
  return Saturate<T>((x >> count) + last_bit_out);
}

// Vv goes to the even lanes and Vu to the odd.
template <class T, Rounding kRounding, class L>
L Narrow(L u, L v, uint32_t count) {
  return Join(ShiftAndSaturate<T, kRounding>(v, L(count)),
              ShiftAndSaturate<T, kRounding>(u, L(count)));
}

template <class T, class L, Rounding kRounding>
constexpr auto kNarrowByScalar =
    [](L u, L v, uint32_t t) { return Narrow<T, kRounding>(u, v, t % (8 * sizeof(T))); };

template <class T, class L, Rounding kRounding>
constexpr auto kNarrowByLane = [](Pair<L> u, L v) {
  constexpr int kMask = 8 * sizeof(T) - 1;
  return Join(ShiftAndSaturate<T, kRounding>(u.low, v & kMask),
              ShiftAndSaturate<T, kRounding>(u.high, Part<T>(v, 1) & kMask));
};

template <class T, class L>
constexpr auto kRound = [](L u, L v) { return Narrow<T, kNearest>(u, v, 8 * sizeof(T)); };
template <class T, class L>
constexpr auto kSaturate = [](L u, L v) { return Narrow<T, kDown>(u, v, 0); };

void DefineNarrowing(Table& table) {
  table.Define({V6_vasrwh},
               [](W u, W v, uint32_t t) { return Join(v >> W(t % 16), u >> W(t % 16)); });
  table.Define({V6_vasrhbsat}, kNarrowByScalar<int8_t, H, kDown>);
  table.Define({V6_vasrhbrndsat}, kNarrowByScalar<int8_t, H, kNearest>);
  table.Define({V6_vasrhubsat}, kNarrowByScalar<uint8_t, H, kDown>);
  table.Define({V6_vasrhubrndsat}, kNarrowByScalar<uint8_t, H, kNearest>);
  table.Define({V6_vasruhubsat}, kNarrowByScalar<uint8_t, UH, kDown>);
  table.Define({V6_vasruhubrndsat}, kNarrowByScalar<uint8_t, UH, kNearest>);
  table.Define({V6_vasrwhsat}, kNarrowByScalar<int16_t, W, kDown>);
  table.Define({V6_vasrwhrndsat}, kNarrowByScalar<int16_t, W, kNearest>);
  table.Define({V6_vasrwuhsat}, kNarrowByScalar<uint16_t, W, kDown>);
  table.Define({V6_vasrwuhrndsat}, kNarrowByScalar<uint16_t, W, kNearest>);
  table.Define({V6_vasruwuhsat}, kNarrowByScalar<uint16_t, UW, kDown>);
  table.Define({V6_vasruwuhrndsat}, kNarrowByScalar<uint16_t, UW, kNearest>);

  table.Define({V6_vasrvuhubsat}, kNarrowByLane<uint8_t, UH, kDown>);
  table.Define({V6_vasrvuhubrndsat}, kNarrowByLane<uint8_t, UH, kNearest>);
  table.Define({V6_vasrvwuhsat}, kNarrowByLane<uint16_t, W, kDown>);
  table.Define({V6_vasrvwuhrndsat}, kNarrowByLane<uint16_t, W, kNearest>);

  table.Define({V6_vroundhb}, kRound<int8_t, H>);
  table.Define({V6_vroundhub}, kRound<uint8_t, H>);
  table.Define({V6_vrounduhub}, kRound<uint8_t, UH>);
  table.Define({V6_vroundwh}, kRound<int16_t, W>);
  table.Define({V6_vroundwuh}, kRound<uint16_t, W>);
  table.Define({V6_vrounduwuh}, kRound<uint16_t, UW>);

  table.Define({V6_vsathub}, kSaturate<uint8_t, H>);
  table.Define({V6_vsatwh}, kSaturate<int16_t, W>);
  table.Define({V6_vsatuwuh}, kSaturate<uint16_t, UW>);
  table.Define({V6_vsatdw}, [](W high, W low) {
    return high == SignMask(low) ? low : SignMask(high) ^ INT32_MAX;
  });
}

}  // namespace

void DefineShifts(Table& table) {
  table.DefineWithSum(V6_vaslh, V6_vaslh_acc, kLeft<H>);
  table.DefineWithSum(V6_vaslw, V6_vaslw_acc, kLeft<W>);
  table.DefineWithSum(V6_vasrh, V6_vasrh_acc, kRight<H>);
  table.DefineWithSum(V6_vasrw, V6_vasrw_acc, kRight<W>);
  table.Define({V6_vlsrb}, kRight<UB>);
  table.Define({V6_vlsrh}, kRight<UH>);
  table.Define({V6_vlsrw}, kRight<UW>);

  table.Define({V6_vaslhv}, kByLane<H, true>);
  table.Define({V6_vaslwv}, kByLane<W, true>);
  table.Define({V6_vasrhv}, kByLane<H, false>);
  table.Define({V6_vasrwv}, kByLane<W, false>);
  table.Define({V6_vlsrhv}, kByLane<UH, false>);
  table.Define({V6_vlsrwv}, kByLane<UW, false>);
  table.Define({V6_vrotr}, [](UW u, UW v) { return __builtin_elementwise_fshr(u, u, v); });
  table.Update({V6_vasr_into}, kShiftInto);

  DefineNarrowing(table);
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
