// Integer multiplies and sums of absolute differences. In the templates, U and V are the types of
// the two factors.
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

using Long = Lanes<int64_t, 2 * kVectorBytes>;  // a word's lanes with room for a whole product

Long ToLong(W x) { return Convert<int64_t>(x); }
W SaturateLong(Long x) { return Convert<int32_t>(Saturate<int32_t>(x)); }

// The parts of Rt, each extended to a lane of L, over and over.
template <class T, class L>
L Coefficients(uint32_t t) {
  const auto parts = Convert<LaneOf<L>>(__builtin_bit_cast(Lanes<T, 4>, t));
  return Shuffle<kLaneCount<L>>(parts, parts, [](int i) { return i % (4 / sizeof(T)); });
}

template <class U, class V, class L = Wider<U>>
Pair<L> Products(L u, L v) {
  return {Part<U>(u, 0) * Part<V>(v, 0), Part<U>(u, 1) * Part<V>(v, 1)};
}

template <class L>
L Total(Pair<L> x) {
  return x.low + x.high;
}

template <class U, class V>
W DotOfFour(W u, W v) {
  using Product = std::conditional_t<std::is_signed_v<U> || std::is_signed_v<V>, int16_t, uint16_t>;
  const Pair<H> products = Products<U, V>(As<int16_t>(u), As<int16_t>(v));
  return Total(Widen<Product>(As<int32_t>(products.low)) +
               Widen<Product>(As<int32_t>(products.high)));
}

template <class T>
W SumOfDistances(W u, W v) {
  W sum{};
  for (int i = 0; i < static_cast<int>(4 / sizeof(T)); ++i) {
    sum += Abs(Part<T>(u, i) - Part<T>(v, i));
  }
  return sum;
}

// Sliding filters read on from each lane of the low register into that lane of the high one.
template <class L>
L Window(Pair<L> u, uint32_t bytes) {
  return __builtin_elementwise_fshr(u.high, u.low, L(8 * bytes));
}

// Coefficients for lanes of U from the bytes of Rt. Against halfwords they are halfwords too.
template <class U, class V>
Wider<U> ByteCoefficients(uint32_t t) {
  return As<LaneOf<Wider<U>>>(Coefficients<V, Lanes<U>>(t));
}

template <class U>
Wider<U> DotOfTwo(Wider<U> u, uint32_t t) {
  return Total(Products<U, std::make_signed_t<U>>(u, ByteCoefficients<U, int8_t>(t)));
}

template <class U>
Pair<Wider<U>> SlidingDotOfTwo(Pair<Wider<U>> u, uint32_t t) {
  return {DotOfTwo<U>(u.low, t), DotOfTwo<U>(Window(u, sizeof(U)), t)};
}

template <class U, class V, class L = Wider<U>>
constexpr auto kWidening = [](L u, L v) { return Products<U, V>(u, v); };
template <class U, class V, class L = Wider<U>>
constexpr auto kWideningByScalar = [](L u, uint32_t t) { return Products<U, V>(u, Repeat<L>(t)); };

template <class U, class V, class L = Wider<U>>
constexpr auto kWeightedPair = [](Pair<L> u, uint32_t t) {
  const auto weight = [t](int i) { return L(static_cast<V>(t >> (8 * i))); };
  return Pair<L>{Part<U>(u.low, 0) * weight(0) + Part<U>(u.high, 0) * weight(1),
                 Part<U>(u.low, 1) * weight(2) + Part<U>(u.high, 1) * weight(3)};
};
template <class V>
constexpr auto kPairOfProducts = [](Pair<H> u, Pair<H> v) {
  return Products<uint8_t, V>(u.low, v.low) + Products<uint8_t, V>(u.high, v.high);
};

void DefineWidening(Table& table) {
  table.DefineWithSum(V6_vmpybv, V6_vmpybv_acc, kWidening<int8_t, int8_t>);
  table.DefineWithSum(V6_vmpybusv, V6_vmpybusv_acc, kWidening<uint8_t, int8_t>);
  table.DefineWithSum(V6_vmpyubv, V6_vmpyubv_acc, kWidening<uint8_t, uint8_t>);
  table.DefineWithSum(V6_vmpyhv, V6_vmpyhv_acc, kWidening<int16_t, int16_t>);
  table.DefineWithSum(V6_vmpyhus, V6_vmpyhus_acc, kWidening<int16_t, uint16_t>);
  table.DefineWithSum(V6_vmpyuhv, V6_vmpyuhv_acc, kWidening<uint16_t, uint16_t>);

  table.DefineWithSum(V6_vmpybus, V6_vmpybus_acc, kWideningByScalar<uint8_t, int8_t>);
  table.DefineWithSum(V6_vmpyub, V6_vmpyub_acc, kWideningByScalar<uint8_t, uint8_t>);
  table.DefineWithSum(V6_vmpyh, V6_vmpyh_acc, kWideningByScalar<int16_t, int16_t>);
  table.DefineWithSum(V6_vmpyuh, V6_vmpyuh_acc, kWideningByScalar<uint16_t, uint16_t>);
  table.Accumulate({V6_vmpyhsat_acc}, kWideningByScalar<int16_t, int16_t>,
                   [](Pair<W> x, Pair<W> p) {
                     return Pair<W>{AddSaturating(x.low, p.low), AddSaturating(x.high, p.high)};
                   });

  table.DefineWithSum(V6_vmpabus, V6_vmpabus_acc, kWeightedPair<uint8_t, int8_t>);
  table.DefineWithSum(V6_vmpabuu, V6_vmpabuu_acc, kWeightedPair<uint8_t, uint8_t>);
  table.DefineWithSum(V6_vmpahb, V6_vmpahb_acc, kWeightedPair<int16_t, int8_t>);
  table.DefineWithSum(V6_vmpauhb, V6_vmpauhb_acc, kWeightedPair<uint16_t, int8_t>);
  table.Define({V6_vmpabusv}, kPairOfProducts<int8_t>);
  table.Define({V6_vmpabuuv}, kPairOfProducts<uint8_t>);
}

template <class V, class L>
constexpr auto kLowByScalar = [](L u, uint32_t t) { return u * Coefficients<V, L>(t); };

// Products that keep their low bits.
void DefineTruncating(Table& table) {
  table.DefineWithSum(V6_vmpyih, V6_vmpyih_acc, [](H u, H v) { return u * v; });
  table.DefineWithSum(V6_vmpyihb, V6_vmpyihb_acc, kLowByScalar<int8_t, H>);
  table.DefineWithSum(V6_vmpyiwb, V6_vmpyiwb_acc, kLowByScalar<int8_t, W>);
  table.DefineWithSum(V6_vmpyiwub, V6_vmpyiwub_acc, kLowByScalar<uint8_t, W>);
  table.DefineWithSum(V6_vmpyiwh, V6_vmpyiwh_acc, kLowByScalar<int16_t, W>);
  table.DefineWithSum(V6_vmpyiewuh, V6_vmpyiewuh_acc, [](W u, W v) { return u * (v & 0xffff); });
  table.Update({V6_vmpyiewh_acc}, [](W x, W u, W v) { return x + u * Part<int16_t>(v, 0); });
  table.Define({V6_vmpyiowh}, [](W u, W v) { return u * (v >> 16); });
  table.Define({V6_vmpyieoh}, [](W u, W v) { return (u * (v >> 16)) << 16; });
  table.DefineWithSum(V6_vmpyuhe, V6_vmpyuhe_acc,
                      [](UW u, uint32_t t) { return (u & 0xffff) * (t & 0xffff); });
}

constexpr int kHalfOfQ15 = 1 << 14;

H MultiplyQ15(H u, H v, int rounding) {
  const auto product = Convert<int32_t>(u) * Convert<int32_t>(v);
  return Convert<int16_t>(Saturate<int16_t>((product + rounding) >> 15));
}

Long TimesEven(W u, W v) { return ToLong(u) * ToLong(v & 0xffff); }
Long TimesOdd(W u, W v) { return ToLong(u) * ToLong(v >> 16); }

template <int kRounding>
void DefineWordByOddHalf(Table& table, isa::Op op, isa::Op accumulating) {
  table.Define({op}, [](W u, W v) { return SaturateLong((TimesOdd(u, v) + kRounding) >> 15); });
  table.Update({accumulating}, [](W x, W u, W v) {
    return SaturateLong((ToLong(x) + TimesOdd(u, v) + kRounding) >> 15);
  });
}

using FourHalves = Lanes<int16_t, 8>;  // Rtt

// The entry that the top two bits of each lane select.
H LookUpFour(H u, FourHalves t) {
  const H odd = SignMask(u << 1);
  return u < 0 ? (odd != 0 ? H(t[3]) : H(t[2])) : (odd != 0 ? H(t[1]) : H(t[0]));
}

// A step of a piecewise polynomial: Vx times the fraction Vu, plus half of Vu's entry of Rtt.
template <class T, int kSign>
constexpr auto kPolynomialStep = [](H x, H u, FourHalves t) {
  const auto product = Convert<int32_t>(x) * Convert<int32_t>(As<T>(u));
  const auto constant = Convert<int32_t>(As<T>(LookUpFour(u, t)));
  const auto twice = (product >> (std::numeric_limits<T>::digits - 1)) + kSign * constant;
  return Convert<int16_t>(Saturate<int16_t>(twice >> 1));
};

// Products that keep their high bits.
void DefineFractional(Table& table) {
  table.Define({V6_vmpyhss}, [](H u, uint32_t t) { return MultiplyQ15(u, Repeat<H>(t), 0); });
  table.Define({V6_vmpyhsrs},
               [](H u, uint32_t t) { return MultiplyQ15(u, Repeat<H>(t), kHalfOfQ15); });
  table.Define({V6_vmpyhvsrs}, [](H u, H v) { return MultiplyQ15(u, v, kHalfOfQ15); });
  table.Define({V6_vmpyuhvs}, [](UH u, UH v) {
    return Convert<uint16_t>((Convert<uint32_t>(u) * Convert<uint32_t>(v)) >> 16);
  });

  table.Define({V6_vmpyewuh}, [](W u, W v) { return Convert<int32_t>(TimesEven(u, v) >> 16); });
  DefineWordByOddHalf<0>(table, V6_vmpyowh, V6_vmpyowh_sacc);
  DefineWordByOddHalf<kHalfOfQ15>(table, V6_vmpyowh_rnd, V6_vmpyowh_rnd_sacc);

  // The two steps of a 64-bit product.
  table.Define({V6_vmpyewuh_64}, [](W u, W v) {
    return Pair<W>{(u * v) << 16, Convert<int32_t>(TimesEven(u, v) >> 16)};
  });
  table.Update({V6_vmpyowh_64_acc}, [](Pair<W> x, W u, W v) {
    const Long sum = TimesOdd(u, v) + ToLong(x.high);
    return Pair<W>{Join(x.low >> 16, Convert<int32_t>(sum)), Convert<int32_t>(sum >> 16)};
  });

  table.Define({V6_vlut4}, [](H u, FourHalves t) { return LookUpFour(u, t); });
  table.Update({V6_vmpahhsat}, kPolynomialStep<int16_t, 1>);
  table.Update({V6_vmpauhuhsat}, kPolynomialStep<uint16_t, 1>);
  table.Update({V6_vmpsuhuhsat}, kPolynomialStep<uint16_t, -1>);
}

template <class V>
W SaturatingDot(W x, W u, W v) {
  const Pair<W> products = Products<int16_t, V>(u, v);
  return SaturateLong(ToLong(x) + ToLong(products.low) + ToLong(products.high));
}

template <class V>
void DefineSaturatingDots(Table& table, std::array<isa::Op, 2> plain, std::array<isa::Op, 2> slid) {
  table.Define({plain[0]}, [](W u, uint32_t t) { return SaturatingDot<V>(0, u, W(t)); });
  table.Update({plain[1]}, [](W x, W u, uint32_t t) { return SaturatingDot<V>(x, u, W(t)); });
  table.Define({slid[0]},
               [](Pair<W> u, uint32_t t) { return SaturatingDot<V>(0, Window(u, 2), W(t)); });
  table.Update({slid[1]},
               [](W x, Pair<W> u, uint32_t t) { return SaturatingDot<V>(x, Window(u, 2), W(t)); });
}

template <class U, class L = Wider<U>>
constexpr auto kTwoTaps = [](L u, uint32_t t) { return DotOfTwo<U>(u, t); };
template <class U, class L = Wider<U>>
constexpr auto kSlidingTwoTaps = [](Pair<L> u, uint32_t t) { return SlidingDotOfTwo<U>(u, t); };
// The third coefficient is 1.
template <class U, class L = Wider<U>>
constexpr auto kSlidingThreeTaps =
    [](Pair<L> u, uint32_t t) { return SlidingDotOfTwo<U>(u, t) + Widen<U>(u.high); };

template <class U, class V>
constexpr auto kFourTaps = [](W u, W v) { return DotOfFour<U, V>(u, v); };
template <class V>
constexpr auto kFourTapsByScalar = [](W u, uint32_t t) { return DotOfFour<uint8_t, V>(u, W(t)); };
template <auto kReduce>
constexpr auto kSlidingFourTaps = [](Pair<W> u, uint32_t t, uint32_t phase) {
  return Pair<W>{kReduce(Window(u, phase), W(t)), kReduce(Window(u, phase + 2), W(t))};
};

// v6mpy filters two rows of three bytes, which the phase picks from each lane's eight, with two
// sets of three 10-bit coefficients.
template <bool kVertical>
constexpr auto kSixTaps = [](Pair<W> u, Pair<W> v, uint32_t phase) {
  static constexpr int kFirstRow[2][2][3] = {{{6, 4, 2}, {4, 2, 0}}, {{1, 4, 5}, {0, 1, 4}}};
  const auto filter = [&](int row, W coefficients) {
    W sum{};
    for (int tap = 0; tap < 3; ++tap) {
      const int byte = kFirstRow[kVertical][phase / 2][tap] + row * (kVertical ? 2 : 1);
      const W top_bits = coefficients << (6 - 2 * tap) >> 30;
      sum += Part<uint8_t>(byte < 4 ? u.low : u.high, byte % 4) *
             (top_bits << 8 | Part<uint8_t>(coefficients, tap));
    }
    return sum;
  };
  const W both = filter(0, v.low) + filter(1, v.high);
  return phase % 2 == 0 ? Pair<W>{filter(0, v.high), both} : Pair<W>{both, filter(1, v.low)};
};

void DefineReductions(Table& table) {
  table.DefineWithSum(V6_vdmpybus, V6_vdmpybus_acc, kTwoTaps<uint8_t>);
  table.DefineWithSum(V6_vdmpyhb, V6_vdmpyhb_acc, kTwoTaps<int16_t>);
  table.DefineWithSum(V6_vdmpybus_dv, V6_vdmpybus_dv_acc, kSlidingTwoTaps<uint8_t>);
  table.DefineWithSum(V6_vdmpyhb_dv, V6_vdmpyhb_dv_acc, kSlidingTwoTaps<int16_t>);
  DefineSaturatingDots<int16_t>(table, {V6_vdmpyhsat, V6_vdmpyhsat_acc},
                                {V6_vdmpyhisat, V6_vdmpyhisat_acc});
  DefineSaturatingDots<uint16_t>(table, {V6_vdmpyhsusat, V6_vdmpyhsusat_acc},
                                 {V6_vdmpyhsuisat, V6_vdmpyhsuisat_acc});
  table.Define({V6_vdmpyhvsat}, [](W u, W v) { return SaturatingDot<int16_t>(0, u, v); });
  table.Update({V6_vdmpyhvsat_acc}, [](W x, W u, W v) { return SaturatingDot<int16_t>(x, u, v); });

  table.DefineWithSum(V6_vtmpyb, V6_vtmpyb_acc, kSlidingThreeTaps<int8_t>);
  table.DefineWithSum(V6_vtmpybus, V6_vtmpybus_acc, kSlidingThreeTaps<uint8_t>);
  table.DefineWithSum(V6_vtmpyhb, V6_vtmpyhb_acc, kSlidingThreeTaps<int16_t>);

  table.DefineWithSum(V6_vrmpybv, V6_vrmpybv_acc, kFourTaps<int8_t, int8_t>);
  table.DefineWithSum(V6_vrmpybusv, V6_vrmpybusv_acc, kFourTaps<uint8_t, int8_t>);
  table.DefineWithSum(V6_vrmpyubv, V6_vrmpyubv_acc, kFourTaps<uint8_t, uint8_t>);
  table.DefineWithSum(V6_vrmpybus, V6_vrmpybus_acc, kFourTapsByScalar<int8_t>);
  table.DefineWithSum(V6_vrmpyub, V6_vrmpyub_acc, kFourTapsByScalar<uint8_t>);
  table.DefineWithSum(V6_vrmpybusi, V6_vrmpybusi_acc, kSlidingFourTaps<DotOfFour<uint8_t, int8_t>>);
  table.DefineWithSum(V6_vrmpyubi, V6_vrmpyubi_acc, kSlidingFourTaps<DotOfFour<uint8_t, uint8_t>>);

  table.DefineWithSum(V6_v6mpyhubs10, V6_v6mpyhubs10_vxx, kSixTaps<false>);
  table.DefineWithSum(V6_v6mpyvubs10, V6_v6mpyvubs10_vxx, kSixTaps<true>);

  table.DefineWithSum(V6_vrsadubi, V6_vrsadubi_acc, kSlidingFourTaps<SumOfDistances<uint8_t>>);
  table.DefineWithSum(V6_vdsaduh, V6_vdsaduh_acc, [](Pair<W> u, uint32_t t) {
    return Pair<W>{SumOfDistances<uint16_t>(u.low, W(t)),
                   SumOfDistances<uint16_t>(Window(u, 2), W(t))};
  });
}

}  // namespace

void DefineMultiplies(Table& table) {
  DefineWidening(table);
  DefineTruncating(table);
  DefineFractional(table);
  DefineReductions(table);
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
