// Moving data between lanes: alignment, shuffles, packing, networks and table look-ups.
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

template <class L>
L Interleave(L u) {
  return Shuffle<kLaneCount<L>>(u, u, [](int i) { return i / 2 + i % 2 * kLaneCount<L> / 2; });
}

template <class L>
L EvenThenOdd(L u) {
  return Shuffle<kLaneCount<L>>(
      u, u, [](int i) { return 2 * i % kLaneCount<L> + 2 * i / kLaneCount<L>; });
}

// The even (0) or odd (1) lanes of v, then those of u.
template <int kParity, class L>
L Pack(L u, L v) {
  return Shuffle<kLaneCount<L>>(v, u, [](int i) { return 2 * i + kParity; });
}

template <class T>
constexpr auto kPackSaturating =
    [](Wider<T> u, Wider<T> v) { return Pack<0>(As<T>(Saturate<T>(u)), As<T>(Saturate<T>(v))); };

// Takes both registers as 2 x 2 matrices of kBytes each, and transposes every one.
template <int kBytes>
Pair<UB> Transpose(Pair<UB> x) {
  constexpr int kHigh = kVectorBytes;
  return {
      Shuffle<kVectorBytes>(x.low, x.high,
                            [](int i) { return i & kBytes ? kHigh + i - kBytes : i; }),
      Shuffle<kVectorBytes>(x.low, x.high,
                            [](int i) { return i & kBytes ? kHigh + i : i + kBytes; }),
  };
}

// Each network has a stage per power of two, which it runs upward or downward.
template <bool kUpward, class F>
void ForEachStage(F stage) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (stage(std::integral_constant<int, (kUpward ? 1 << kIndex : 64 >> kIndex)>{}), ...);
  }(std::make_integer_sequence<int, 7>{});
}

// Upward this is vshuff, downward vdeal. Rt enables the stages.
template <bool kUpward>
void DefineTransposes(Table& table, isa::Op to_pair, isa::Op in_place) {
  static constexpr auto kNetwork = [](UB u, UB v, uint32_t t) {
    Pair<UB> x{v, u};
    ForEachStage<kUpward>([&](auto bytes) {
      if (t & bytes) x = Transpose<bytes>(x);
    });
    return x;
  };
  table.Define({to_pair}, kNetwork);
  table.SetVectorised({in_place}, [](Thread& t, const Step& s) {
    const Pair<UB> x = Evaluate<0, std::remove_const_t<decltype(kNetwork)>>(t, s);
    Write(t, s[0], x.high);
    Write(t, s[1], x.low);
  });
}

// At each stage, a byte takes its partner's value if its own byte of Vv says so.
template <bool kUpward>
constexpr auto kDelta = [](UB u, UB v) {
  ForEachStage<kUpward>([&](auto bytes) {
    const UB partner = Shuffle<kVectorBytes>(u, u, [](int i) { return i ^ decltype(bytes){}; });
    u = (v & UB(bytes.value)) != 0 ? partner : u;
  });
  return u;
};

template <class T>
void DefineEvenAndOdd(Table& table, Table::Ops even, isa::Op odd, isa::Op both) {
  using L = Wider<T>;
  table.Define(even, [](L u, L v) { return Join(v, u); });
  table.Define({odd}, [](L u, L v) { return Join(Part<T>(v, 1), Part<T>(u, 1)); });
  table.Define({both},
               [](L u, L v) { return Pair<L>{Join(v, u), Join(Part<T>(v, 1), Part<T>(u, 1))}; });
}

void DefineShuffles(Table& table) {
  table.Define({V6_valignb, V6_valignbi},
               [](UB u, UB v, uint32_t t) { return BytesFrom({v, u}, t % kVectorBytes); });
  table.Define({V6_vlalignb, V6_vlalignbi}, [](UB u, UB v, uint32_t t) {
    return BytesFrom({v, u}, kVectorBytes - t % kVectorBytes);
  });
  table.Define({V6_vror}, [](UB u, uint32_t t) { return BytesFrom({u, u}, t % kVectorBytes); });

  table.Define({V6_vshuffb}, [](B u) { return Interleave(u); });
  table.Define({V6_vshuffh}, [](H u) { return Interleave(u); });
  table.Define({V6_vdealb}, [](B u) { return EvenThenOdd(u); });
  table.Define({V6_vdealh}, [](H u) { return EvenThenOdd(u); });
  table.Define({V6_vdealb4w}, [](B u, B v) {
    return Shuffle<kVectorBytes>(v, u,
                                 [](int i) { return i / 64 * 128 + i % 32 * 4 + i / 32 % 2 * 2; });
  });
  DefineEvenAndOdd<uint8_t>(table, {V6_vshuffeb, V6_shuffeqh}, V6_vshuffob, V6_vshufoeb);
  DefineEvenAndOdd<uint16_t>(table, {V6_vshufeh, V6_shuffeqw}, V6_vshufoh, V6_vshufoeh);

  DefineTransposes<true>(table, V6_vshuffvdd, V6_vshuff);
  DefineTransposes<false>(table, V6_vdealvdd, V6_vdeal);
  table.Define({V6_vrdelta}, kDelta<true>);
  table.Define({V6_vdelta}, kDelta<false>);
}

void DefinePacking(Table& table) {
  table.Define({V6_vpackeb}, [](B u, B v) { return Pack<0>(u, v); });
  table.Define({V6_vpackob}, [](B u, B v) { return Pack<1>(u, v); });
  table.Define({V6_vpackeh}, [](H u, H v) { return Pack<0>(u, v); });
  table.Define({V6_vpackoh}, [](H u, H v) { return Pack<1>(u, v); });
  table.Define({V6_vpackhb_sat}, kPackSaturating<int8_t>);
  table.Define({V6_vpackhub_sat}, kPackSaturating<uint8_t>);
  table.Define({V6_vpackwh_sat}, kPackSaturating<int16_t>);
  table.Define({V6_vpackwuh_sat}, kPackSaturating<uint16_t>);

  table.Define({V6_vunpackb}, [](B u) { return Convert<int16_t>(u); });
  table.Define({V6_vunpackub}, [](UB u) { return Convert<uint16_t>(u); });
  table.Define({V6_vunpackh}, [](H u) { return Convert<int32_t>(u); });
  table.Define({V6_vunpackuh}, [](UH u) { return Convert<uint32_t>(u); });
  table.Accumulate({V6_vunpackob}, [](UB u) { return Convert<uint16_t>(u) << 8; }, kOr);
  table.Accumulate({V6_vunpackoh}, [](UH u) { return Convert<uint32_t>(u) << 16; }, kOr);

  table.Define({V6_vsb}, [](H u) { return Widen<int8_t>(u); });
  table.Define({V6_vzb}, [](H u) { return Widen<uint8_t>(u); });
  table.Define({V6_vsh}, [](W u) { return Widen<int16_t>(u); });
  table.Define({V6_vzh}, [](W u) { return Widen<uint16_t>(u); });
}

// Looks up the low four bits of each index among the bytes of `entries` that start at `first`,
// kStride apart. Hosts have an instruction for 16 such look-ups.
template <int kStride>
UB LookUp(UB indices, const Vector& entries, uint32_t first) {
  using Sixteen = Lanes<uint8_t, 16>;
  Sixteen choices;
  for (int i = 0; i < 16; ++i) choices[i] = entries.bytes[first + i * kStride];
  auto groups = __builtin_bit_cast(std::array<Sixteen, kVectorBytes / 16>, indices);
  for (Sixteen& group : groups) group = __builtin_shufflevector(choices, group);
  return __builtin_bit_cast(UB, groups);
}

// A register holds several segments of a 256-entry table, and Rt names one. Its bit 0 picks the
// half of the register and bit 1 the even or odd entries there. Indices into other segments give 0.
template <bool kMatch>
constexpr auto kLookUpBytes = [](UB u, Vector v, uint32_t t) {
  const uint32_t first = (t & 1) * 64 + (t >> 1 & 1);
  const UB found = (u & 16) != 0 ? LookUp<2>(u, v, first + 32) : LookUp<2>(u, v, first);
  return kMatch ? (u >> 5 == UB(t % 8) ? found : UB{}) : found;
};

template <bool kMatch>
constexpr auto kLookUpHalves = [](UB u, Vector v, uint32_t t) {
  const auto byte_of_entries = [&](uint32_t byte) {
    const UB found = LookUp<4>(u, v, (t & 1) * 64 + (t & 2) + byte);
    return As<uint16_t>(kMatch ? (u >> 4 == UB(t % 16) ? found : UB{}) : found);
  };
  const UH low = byte_of_entries(0);
  const UH high = byte_of_entries(1);
  return Pair<UH>{Join(low, high), Join(low >> 8, high >> 8)};
};

void DefineLookUps(Table& table) {
  table.Define({V6_vlutvvb, V6_vlutvvbi}, kLookUpBytes<true>);
  table.Accumulate({V6_vlutvvb_oracc, V6_vlutvvb_oracci}, kLookUpBytes<true>, kOr);
  table.Define({V6_vlutvvb_nm}, kLookUpBytes<false>);
  table.Define({V6_vlutvwh, V6_vlutvwhi}, kLookUpHalves<true>);
  table.Accumulate({V6_vlutvwh_oracc, V6_vlutvwh_oracci}, kLookUpHalves<true>, kOr);
  table.Define({V6_vlutvwh_nm}, kLookUpHalves<false>);
}

}  // namespace

void DefinePermutes(Table& table) {
  DefineShuffles(table);
  DefinePacking(table);
  DefineLookUps(table);
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
