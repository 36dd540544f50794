// Integer, fractional, complex and polynomial multiplication.
#include "emulator/scalar/row.h"

namespace hexkiln::emulator::scalar {
namespace {

i64 H(u64 vector, int index) { return Lane<i16>(vector, index); }
i64 W(u64 vector, int index) { return Lane<i32>(vector, index); }

// Part 0 (real) or 1 of the product of the complex numbers at `index`; those of t are in halves.
template <class T = i16>
i64 ComplexProduct(Mode m, u64 s, u64 t, int index, int part) {
  const i64 a = Lane<T>(s, 2 * index);
  const i64 b = Lane<T>(s, 2 * index + 1);
  const i64 c = H(t, 2 * index);
  const i64 d = m.Conjugate(H(t, 2 * index + 1));
  return part == 0 ? a * c - b * d : a * d + b * c;
}

// Adds product(i), doubled for :<<1, to each word of x, saturating for :sat.
u64 AddToWords(Mode m, u64 x, auto product) {
  return Build<i32>([&](int i) { return m.Fit<i32>(W(x, i) + m.Scale(product(i))); });
}

// The high halves of product(0) and product(1), doubled for :<<1, rounded and saturated.
u64 RoundToHalves(Mode m, auto product) {
  return Build<i16, 2>([&](int i) { return m.Sat<i32>(m.Scale(product(i)) + 0x8000) >> 16; });
}

i64 DualProduct(u64 s, u64 t, int i) {
  return H(s, 2 * i) * H(t, 2 * i) + H(s, 2 * i + 1) * H(t, 2 * i + 1);
}

// Complex numbers in s, times the real numbers in a word of t.
i64 ScaledSum(u64 s, u64 t, int word, int part) {
  return H(s, part) * H(t, 2 * word) + H(s, 2 + part) * H(t, 2 * word + 1);
}

u64 CarrylessProduct(u64 a, u32 b) {
  u64 product = 0;
  for (; b != 0; b &= b - 1) product ^= a << std::countr_zero(b);
  return product;
}

template <class Half, int kOdd>
constexpr auto kWordByHalf = [](Mode m, u64 x, u64 s, u64 t) {
  return Build<i32>([&](int i) {
    return m.Sat<i32>(W(x, i) +
                      (m.Round(m.Scale(W(s, i) * Lane<Half>(t, 2 * i + kOdd)), 0x8000) >> 16));
  });
};
template <int kOdd>
constexpr auto kSumWordByHalf =
    [](Mode m, u64 s, u64 t) { return m.Scale(W(s, 0) * H(t, kOdd) + W(s, 1) * H(t, 2 + kOdd)); };
template <int kSign>
constexpr auto kComplexAccumulate = [](Mode m, u64 x, u32 s, u32 t) {
  return AddToWords(m, x, [&](int part) { return kSign * ComplexProduct(m, s, t, 0, part); });
};
template <int kPart>
constexpr auto kComplexLanes = [](Mode m, u64 x, u64 s, u64 t) {
  return AddToWords(m, x, [&](int i) { return ComplexProduct(m, s, t, i, kPart); });
};
template <int kPart>
constexpr auto kComplexSum = [](Mode m, u64 s, u64 t) {
  return ComplexProduct(m, s, t, 0, kPart) + ComplexProduct(m, s, t, 1, kPart);
};
template <int kPart>
constexpr auto kComplexWords = [](Mode m, u64 s, u32 t) {
  return m.Sat<i32>((ComplexProduct<i32>(m, s, t, 0, kPart) + 0x4000) >> 15);
};
template <int kWord>
constexpr auto kScaledSums = [](Mode m, u64 x, u64 s, u64 t) {
  return AddToWords(m, x, [&](int part) { return ScaledSum(s, t, kWord, part); });
};
template <int kWord>
constexpr auto kRoundedScaledSums = [](Mode m, u64 s, u64 t) {
  return RoundToHalves(m, [&](int part) { return ScaledSum(s, t, kWord, part); });
};
// Each lane of To takes kTerms products of bytes; those of t are unsigned.
template <class Byte, class To, int kTerms, class Register>
constexpr auto kByteProducts = [](Mode m, u64 x, Register s, Register t) {
  return Build<To>([&](int lane) {
    const auto product = [&](int i) {
      return Lane<Byte>(s, kTerms * lane + i) * Lane<u8>(t, kTerms * lane + i);
    };
    return m.Fit<To>(Lane<To>(x, lane) + Sum(kTerms, product));
  });
};

constexpr Row kRows[] = {
    // Words.
    Set<u32>("Rd = mpyi(Rs,Rt)", [](u32 s, u32 t) { return s * t; }),
    Set<u32>("Rd = +mpyi(Rs,#u8)", [](u32 s, u32 i) { return s * i; }),
    Set<u32>("Rd = -mpyi(Rs,#u8)", [](u32 s, u32 i) { return -(s * i); }),
    Set<u32>("Rx += mpyi(Rs,Rt)", [](u32 x, u32 s, u32 t) { return x + s * t; }),
    Set<u32>("Rd = add(Ru,mpyi(Rs,Rt))", [](u32 u, u32 s, u32 t) { return u + s * t; }),
    Set<u64>("Rdd = mpy(Rs,Rt)", [](i32 s, i32 t) { return i64{s} * t; }),
    Set<u64>("Rdd = mpyu(Rs,Rt)", [](u32 s, u32 t) { return u64{s} * t; }),
    Set<u32>("Rd = mpy(Rs,Rt)[:rnd]",
             [](Mode m, i32 s, i32 t) { return m.Round(i64{s} * t, 0x8000'0000) >> 32; }),
    Set<u32>("Rd = mpyu(Rs,Rt)", [](u32 s, u32 t) { return u64{s} * t >> 32; }),
    Set<u32>("Rd = mpysu(Rs,Rt)", [](i32 s, u32 t) { return i64{s} * t >> 32; }),
    Set<u32>("Rx += mpy(Rs,Rt):<<1[:sat]",
             [](Mode m, i32 x, i32 s, i32 t) { return m.Fit<i32>(x + (i64{s} * t >> 31)); }),
    Set<u32>("Rx -= mpy(Rs,Rt):<<1:sat",
             [](Mode m, i32 x, i32 s, i32 t) { return m.Sat<i32>(x - (i64{s} * t >> 31)); }),

    // Halves.
    Set<u32>(
        "Rd = mpy(Rs,Rt.h):<<1[:rnd]:sat",
        [](Mode m, i32 s, i16 t) { return m.Sat<i32>(m.Round(i64{s} * t * 2, 0x8000) >> 16); }),
    Set<u32>("Rx += mpy(Rs.l,Rt.l)[:<<1][:rnd][:sat]",
             [](Mode m, i32 x, i16 s, i16 t) {
               return m.Fit<i32>(x + m.Round(m.Scale(s * t), 0x8000));
             }),
    Set<u32>("Rx -= mpy(Rs.l,Rt.l)[:<<1][:sat]",
             [](Mode m, i32 x, i16 s, i16 t) { return m.Fit<i32>(x - m.Scale(s * t)); }),
    Set<u64>("Rdd = mpy(Rs.l,Rt.l)[:<<1][:rnd]",
             [](Mode m, i16 s, i16 t) { return m.Round(m.Scale(s * t), 0x8000); }),
    Set<u32>("Rd = mpyu(Rs.l,Rt.l)[:<<1]",
             [](Mode m, u16 s, u16 t) { return m.Scale(i64{s} * t); }),
    Set<u64>("Rdd = mpyu(Rs.l,Rt.l)[:<<1]",
             [](Mode m, u16 s, u16 t) { return m.Scale(i64{s} * t); }),

    // Lanes.
    Set<u64>("Rxx += vmpyh(Rs,Rt)[:<<1][:sat]",
             [](Mode m, u64 x, u32 s, u32 t) {
               return AddToWords(m, x, [&](int i) { return H(s, i) * H(t, i); });
             }),
    Set<u64>("Rxx += vmpyhsu(Rs,Rt)[:<<1][:sat]",
             [](Mode m, u64 x, u32 s, u32 t) {
               return AddToWords(m, x, [&](int i) { return H(s, i) * Lane<u16>(t, i); });
             }),
    Set<u64>("Rxx += vmpyeh(Rss,Rtt)[:<<1][:sat]",
             [](Mode m, u64 x, u64 s, u64 t) {
               return AddToWords(m, x, [&](int i) { return H(s, 2 * i) * H(t, 2 * i); });
             }),
    Set<u64>("Rxx += vdmpy(Rss,Rtt)[:<<1][:sat]",
             [](Mode m, u64 x, u64 s, u64 t) {
               return AddToWords(m, x, [&](int i) { return DualProduct(s, t, i); });
             }),
    Set<u32>("Rd = vmpyh(Rs,Rt)[:<<1]:rnd:sat",
             [](Mode m, u32 s, u32 t) {
               return RoundToHalves(m, [&](int i) { return H(s, i) * H(t, i); });
             }),
    Set<u32>("Rd = vdmpy(Rss,Rtt)[:<<1]:rnd:sat",
             [](Mode m, u64 s, u64 t) {
               return RoundToHalves(m, [&](int i) { return DualProduct(s, t, i); });
             }),
    Set<u64>("Rdd = vrmpyh(Rss,Rtt)",
             [](u64 s, u64 t) { return DualProduct(s, t, 0) + DualProduct(s, t, 1); }),
    Set<u64>("Rxx += vmpyweh(Rss,Rtt)[:<<1][:rnd]:sat", kWordByHalf<i16, 0>),
    Set<u64>("Rxx += vmpywoh(Rss,Rtt)[:<<1][:rnd]:sat", kWordByHalf<i16, 1>),
    Set<u64>("Rxx += vmpyweuh(Rss,Rtt)[:<<1][:rnd]:sat", kWordByHalf<u16, 0>),
    Set<u64>("Rxx += vmpywouh(Rss,Rtt)[:<<1][:rnd]:sat", kWordByHalf<u16, 1>),
    Set<u64>("Rdd = vrmpyweh(Rss,Rtt)[:<<1]", kSumWordByHalf<0>),
    Set<u64>("Rdd = vrmpywoh(Rss,Rtt)[:<<1]", kSumWordByHalf<1>),
    Set<u64>("Rxx += vmpybu(Rs,Rt)", kByteProducts<u8, i16, 1, u32>),
    Set<u64>("Rxx += vmpybsu(Rs,Rt)", kByteProducts<i8, i16, 1, u32>),
    Set<u64>("Rxx += vdmpybsu(Rss,Rtt)[:sat]", kByteProducts<i8, i16, 2, u64>),
    Set<u64>("Rxx += vrmpybu(Rss,Rtt)", kByteProducts<u8, i32, 4, u64>),
    Set<u64>("Rxx += vrmpybsu(Rss,Rtt)", kByteProducts<i8, i32, 4, u64>),

    // Complex numbers.
    Set<u64>("Rxx += cmpy(Rs,Rt[*])[:<<1][:sat]", kComplexAccumulate<1>),
    Set<u64>("Rxx -= cmpy(Rs,Rt[*])[:<<1][:sat]", kComplexAccumulate<-1>),
    Set<u32>("Rd = cmpy(Rs,Rt[*])[:<<1]:rnd:sat",
             [](Mode m, u32 s, u32 t) {
               return RoundToHalves(m, [&](int part) { return ComplexProduct(m, s, t, 0, part); });
             }),
    Set<u64>("Rdd = cmpyr(Rs,Rt)",
             [](Mode m, u32 s, u32 t) { return ComplexProduct(m, s, t, 0, 0); }),
    Set<u64>("Rdd = cmpyi(Rs,Rt)",
             [](Mode m, u32 s, u32 t) { return ComplexProduct(m, s, t, 0, 1); }),
    Set<u64>("Rxx += vcmpyr(Rss,Rtt)[:<<1][:sat]", kComplexLanes<0>),
    Set<u64>("Rxx += vcmpyi(Rss,Rtt)[:<<1][:sat]", kComplexLanes<1>),
    Set<u64>("Rdd = vrcmpyr(Rss,Rtt[*])", kComplexSum<0>),
    Set<u64>("Rdd = vrcmpyi(Rss,Rtt[*])", kComplexSum<1>),
    Set<u32>("Rd = cmpyrwh(Rss,Rt[*]):<<1:rnd:sat", kComplexWords<0>),
    Set<u32>("Rd = cmpyiwh(Rss,Rt[*]):<<1:rnd:sat", kComplexWords<1>),
    Set<u64>("Rxx += vrcmpys(Rss,Rtt)[:<<1][:sat]:raw:lo", kScaledSums<0>),
    Set<u64>("Rxx += vrcmpys(Rss,Rtt)[:<<1][:sat]:raw:hi", kScaledSums<1>),
    Set<u32>("Rd = vrcmpys(Rss,Rtt)[:<<1]:rnd:sat:raw:lo", kRoundedScaledSums<0>),
    Set<u32>("Rd = vrcmpys(Rss,Rtt)[:<<1]:rnd:sat:raw:hi", kRoundedScaledSums<1>),

    // Polynomials.
    Set<u64>("Rdd = pmpyw(Rs,Rt)", [](u32 s, u32 t) { return CarrylessProduct(s, t); }),
    Set<u64>("Rdd = vpmpyh(Rs,Rt)",
             [](u32 s, u32 t) {
               return Build<u16>([&](int i) {
                 return CarrylessProduct(Lane<u16>(s, i % 2), Lane<u16>(t, i % 2)) >> i / 2 * 16;
               });
             }),
};

}  // namespace

std::span<const Row> MultiplyRows() { return kRows; }

}  // namespace hexkiln::emulator::scalar
