// Addition, logic, comparison and selection.
#include <cstdlib>
#include <functional>

#include "emulator/scalar/row.h"

namespace hexkiln::emulator::scalar {
namespace {

u64 Magnitude(i64 value) { return value < 0 ? -static_cast<u64>(value) : value; }

i64 AddSaturating(Mode m, i64 a, i64 b) {
  i64 sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  m.usr |= Mode::kUsrOverflow;
  return a < 0 ? std::numeric_limits<i64>::min() : std::numeric_limits<i64>::max();
}

u64 AddWithCarry(u64 a, u64 b, u32& carry) {
  const auto sum = static_cast<unsigned __int128>(a) + b + (carry & 1);
  carry = (sum >> 64) != 0 ? 0xff : 0;
  return static_cast<u64>(sum);
}

i64 HalfOf(u32 bits) { return (i64{1} << bits % 32) >> 1; }

i64 RoundToEven(i64 value, u32 bits) {
  const i64 half = HalfOf(bits);
  const bool stays = (value & (2 * half - 1)) == half && (value & 2 * half) == 0;
  return (stays ? value : value + half) >> bits % 32;
}

template <class T>
u64 Splat(u32 value) {
  return Build<T>([&](int) { return value; });
}

// A predicate with a bit for each byte of the lanes that pass.
template <class T, class Compare>
u32 CompareLanes(u64 a, u64 b) {
  u32 bits = 0;
  for (int i = 0; i < 8; ++i) {
    bits |= u32{Compare{}(Lane<T>(a, i / sizeof(T)), Lane<T>(b, i / sizeof(T)))} << i;
  }
  return bits;
}

u64 ByteMask(u32 predicate) {
  return Build<u8>([&](int i) { return -(predicate >> i & 1); });
}

// The extreme so far in the low word, and its address in the high.
template <class T, class Better>
constexpr auto kTrackExtreme = [](u64 x, u64 s, u32 base) {
  i64 best = Lane<T>(x, 0);
  u32 address = x >> 32;
  for (int i = 0; i < kLanes<T>; ++i) {
    if (!Better{}(Lane<T>(s, i), best)) continue;
    best = Lane<T>(s, i);
    address = base | i * sizeof(T);
  }
  return Combine(address, best);
};

// Viterbi's add, compare and select.
u64 AddCompareSelect(Mode m, u32& p, u64 x, u64 s, u64 t) {
  p = 0;
  return Build<i16>([&](int i) {
    const i64 kept = Lane<i16>(x, i) + Lane<i16>(t, i);
    const i64 other = Lane<i16>(s, i) - Lane<i16>(t, i);
    if (kept > other) p |= 3 << 2 * i;
    return m.Sat<i16>(std::max(kept, other));
  });
}

bool HasNineInARing(u32 high, u32 low) {
  u32 ring = (high << 8 | low) * 0x10001;
  for (int i = 1; i < 9; ++i) ring &= ring >> 1;
  return ring != 0;
}

bool MatchesTlbEntry(u64 entry, u32 address) {
  const u32 high = entry >> 32;
  const u32 mask = 0x07ff'ffff & ~0u << 2 * std::min(6, std::countr_zero(static_cast<u32>(entry)));
  return (high >> 31) != 0 && ((high ^ address) & mask) == 0;
}

// Lanes of T, in registers of W.
template <class T, class W = u64>
constexpr auto kAdd =
    [](Mode m, W a, W b) { return Zip<T>(a, b, [&](i64 x, i64 y) { return m.Fit<T>(x + y); }); };
template <class T, class W = u64>
constexpr auto kSub =
    [](Mode m, W a, W b) { return Zip<T>(a, b, [&](i64 x, i64 y) { return m.Fit<T>(x - y); }); };
template <class T, class W = u64>
constexpr auto kAverage =
    [](Mode m, W a, W b) { return Zip<T>(a, b, [&](i64 x, i64 y) { return m.Halve(x + y); }); };
template <class T, class W = u64>
constexpr auto kHalfDifference = [](Mode m, W a, W b) {
  return Zip<T>(a, b, [&](i64 x, i64 y) { return m.Fit<T>(m.Halve(x - y)); });
};
template <class T>
constexpr auto kAbs =
    [](Mode m, u64 a) { return Map<T>(a, [&](i64 x) { return m.Fit<T>(std::abs(x)); }); };
template <class T>
constexpr auto kDistance =
    [](u64 a, u64 b) { return Zip<T>(a, b, [](i64 x, i64 y) { return std::abs(x - y); }); };
template <class T>
constexpr auto kMax =
    [](u64 a, u64 b) { return Zip<T>(a, b, [](i64 x, i64 y) { return std::max(x, y); }); };
template <class T>
constexpr auto kMin =
    [](u64 a, u64 b) { return Zip<T>(a, b, [](i64 x, i64 y) { return std::min(x, y); }); };
template <class T, class Compare>
constexpr auto kCompare = [](u64 a, u64 b) { return CompareLanes<T, Compare>(a, b); };
template <class T, class Compare>
constexpr auto kCompareEach = [](u64 a, u32 b) { return CompareLanes<T, Compare>(a, Splat<T>(b)); };
template <class T>
constexpr auto kSumAll =
    [](u64 s, u64 t) { return Sum(4, [&](int i) { return Lane<T>(s, i) + Lane<T>(t, i); }); };
// Complex addition of s and t times j or -j.
template <class T, int kEvenSign, bool kHalves = false>
constexpr auto kCrossAdd = [](Mode m, u64 s, u64 t) {
  return Build<T>([&](int i) {
    const i64 sum = Lane<T>(s, i) + (i % 2 == 0 ? kEvenSign : -kEvenSign) * Lane<T>(t, i ^ 1);
    return m.Sat<T>(kHalves ? (sum + 1) >> 1 : sum);
  });
};

u64 AddBytesToWords(u64 x, u64 s, u64 t) {
  return Build<u32>([&](int w) {
    return Lane<u32>(x, w) +
           Sum(4, [&](int i) { return Lane<u8>(s, 4 * w + i) + Lane<u8>(t, 4 * w + i); });
  });
}

using Eq = std::equal_to<>;
using Gt = std::greater<>;
using Lt = std::less<>;

constexpr Row kRows[] = {
    // Moves.
    Set<u32>("Rd = Rs", [](u32 s) { return s; }),
    Set<u16>("Rx.h = #u16", [](u32 value) { return value; }),
    Set<u32>("Rd = Ps", [](u32 s) { return s; }),
    Set<u32>("Pd = Rs", [](u32 s) { return s & 0xff; }),
    Set<u32>("Rd = combine(Rt.h,Rs.h)", [](u16 t, u16 s) { return u32{t} << 16 | s; }),
    Set<u64>("Rdd = combine(Rs,Rt)", [](u32 s, u32 t) { return Combine(s, t); }),
    Set<u32>("Rd = mux(Pu,Rs,Rt)", [](u32 u, u32 s, u32 t) { return (u & 1) != 0 ? s : t; }),
    Set<u64>("Rdd = vmux(Pu,Rss,Rtt)",
             [](u32 u, u64 s, u64 t) { return t ^ ((s ^ t) & ByteMask(u)); }),
    Set<u32>("Rd = sxtb(Rs)", [](u32 s) { return Lane<i8>(s, 0); }),
    Set<u32>("Rd = sxth(Rs)", [](u32 s) { return Lane<i16>(s, 0); }),
    Set<u64>("Rdd = sxtw(Rs)", [](i32 s) { return s; }),
    Set<u32>("Rd = zxtb(Rs)", [](u32 s) { return s & 0xff; }),
    Set<u32>("Rd = zxth(Rs)", [](u32 s) { return s & 0xffff; }),

    // Sums.
    Set<u32>("Rd = add(Rs,Rt)", [](u32 s, u32 t) { return s + t; }),
    Set<u32>("Rd = sub(Rt,Rs)", [](u32 t, u32 s) { return t - s; }),
    Set<u32>("Rd = add(Rs,Rt):sat", [](Mode m, i32 s, i32 t) { return m.Sat<i32>(i64{s} + t); }),
    Set<u32>("Rd = sub(Rt,Rs):sat", [](Mode m, i32 t, i32 s) { return m.Sat<i32>(i64{t} - s); }),
    Set<u32>("Rd = add(Rt.l,Rs.l)[:sat]", [](Mode m, i16 t, i16 s) { return m.Fit<i16>(t + s); }),
    Set<u32>("Rd = sub(Rt.l,Rs.l)[:sat]", [](Mode m, i16 t, i16 s) { return m.Fit<i16>(t - s); }),
    Set<u32>("Rd = add(Rt.l,Rs.l)[:sat]:<<16",
             [](Mode m, i16 t, i16 s) { return m.Fit<i16>(t + s) << 16; }),
    Set<u32>("Rd = sub(Rt.l,Rs.l)[:sat]:<<16",
             [](Mode m, i16 t, i16 s) { return m.Fit<i16>(t - s) << 16; }),
    Set<u32>("Rd = add(Rs,add(Ru,#s6))", [](u32 s, u32 u, u32 i) { return s + u + i; }),
    Set<u32>("Rd = add(Rs,sub(#s6,Ru))", [](u32 s, u32 i, u32 u) { return s + i - u; }),
    Set<u64>("Rdd = add(Rss,Rtt)", [](u64 s, u64 t) { return s + t; }),
    Set<u64>("Rdd = sub(Rtt,Rss)", [](u64 t, u64 s) { return t - s; }),
    Set<u64>("Rdd = add(Rss,Rtt):sat", [](Mode m, i64 s, i64 t) { return AddSaturating(m, s, t); }),
    Set<u64>("Rdd = add(Rss,Rtt):raw:hi", [](u64 s, u64 t) { return t + Lane<i32>(s, 1); }),
    Set<u64>("Rdd = add(Rss,Rtt):raw:lo", [](u64 s, u64 t) { return t + Lane<i32>(s, 0); }),
    Set<u64>("Rdd = add(Rss,Rtt,Px):carry",
             [](u64 s, u64 t, u32& x) { return AddWithCarry(s, t, x); }),
    Set<u64>("Rdd = sub(Rss,Rtt,Px):carry",
             [](u64 s, u64 t, u32& x) { return AddWithCarry(s, ~t, x); }),
    Set<u32>("Rd = neg(Rs):sat", [](Mode m, i32 s) { return m.Sat<i32>(-i64{s}); }),
    Set<u64>("Rdd = neg(Rss)", [](u64 s) { return -s; }),
    Set<u32>("Rd = abs(Rs)[:sat]", [](Mode m, i32 s) { return m.Fit<i32>(std::abs(i64{s})); }),
    Set<u64>("Rdd = abs(Rss)", [](i64 s) { return Magnitude(s); }),
    Set<u32>("Rd = modwrap(Rs,Rt)",
             [](u32 s, u32 t) { return s >> 31 != 0 ? s + t
                                       : s >= t     ? s - t
                                                    : s; }),

    // Limits and rounding.
    Set<u32>("Rd = max(Rs,Rt)", [](i32 s, i32 t) { return std::max(s, t); }),
    Set<u32>("Rd = min(Rt,Rs)", [](i32 t, i32 s) { return std::min(s, t); }),
    Set<u32>("Rd = maxu(Rs,Rt)", [](u32 s, u32 t) { return std::max(s, t); }),
    Set<u32>("Rd = minu(Rt,Rs)", [](u32 t, u32 s) { return std::min(s, t); }),
    Set<u64>("Rdd = max(Rss,Rtt)", [](i64 s, i64 t) { return std::max(s, t); }),
    Set<u64>("Rdd = min(Rtt,Rss)", [](i64 t, i64 s) { return std::min(s, t); }),
    Set<u64>("Rdd = maxu(Rss,Rtt)", [](u64 s, u64 t) { return std::max(s, t); }),
    Set<u64>("Rdd = minu(Rtt,Rss)", [](u64 t, u64 s) { return std::min(s, t); }),
    Set<u32>("Rd = sat(Rss)", [](Mode m, i64 s) { return m.Sat<i32>(s); }),
    Set<u32>("Rd = satb(Rs)", [](Mode m, i32 s) { return m.Sat<i8>(s); }),
    Set<u32>("Rd = sath(Rs)", [](Mode m, i32 s) { return m.Sat<i16>(s); }),
    Set<u32>("Rd = satub(Rs)", [](Mode m, i32 s) { return m.Sat<u8>(s); }),
    Set<u32>("Rd = satuh(Rs)", [](Mode m, i32 s) { return m.Sat<u16>(s); }),
    Set<u32>("Rd = round(Rss):sat",
             [](Mode m, i64 s) { return AddSaturating(m, s, 0x8000'0000) >> 32; }),
    Set<u32>("Rd = round(Rs,Rt)", [](i32 s, u32 t) { return (s + HalfOf(t)) >> t % 32; }),
    Set<u32>("Rd = round(Rs,Rt):sat",
             [](Mode m, i32 s, u32 t) { return m.Sat<i32>(s + HalfOf(t)) >> t % 32; }),
    Set<u32>("Rd = cround(Rs,Rt)", [](i32 s, u32 t) { return RoundToEven(s, t); }),

    // Logic.
    Set<u32>("Rd = and(Rs,Rt)", [](u32 s, u32 t) { return s & t; }),
    Set<u32>("Rd = or(Rs,Rt)", [](u32 s, u32 t) { return s | t; }),
    Set<u32>("Rd = xor(Rs,Rt)", [](u32 s, u32 t) { return s ^ t; }),
    Set<u32>("Rd = and(Rt,~Rs)", [](u32 t, u32 s) { return t & ~s; }),
    Set<u32>("Rd = or(Rt,~Rs)", [](u32 t, u32 s) { return t | ~s; }),
    Set<u32>("Rx = or(Ru,and(Rx,#s10))", [](u32 u, u32 x, u32 i) { return u | (x & i); }),
    Set<u64>("Rdd = and(Rss,Rtt)", [](u64 s, u64 t) { return s & t; }),
    Set<u64>("Rdd = or(Rss,Rtt)", [](u64 s, u64 t) { return s | t; }),
    Set<u64>("Rdd = xor(Rss,Rtt)", [](u64 s, u64 t) { return s ^ t; }),
    Set<u64>("Rdd = and(Rtt,~Rss)", [](u64 t, u64 s) { return t & ~s; }),
    Set<u64>("Rdd = or(Rtt,~Rss)", [](u64 t, u64 s) { return t | ~s; }),
    Set<u64>("Rdd = not(Rss)", [](u64 s) { return ~s; }),

    // Comparisons.
    Test("Pd = cmp.eq(Rs,Rt)", [](u32 s, u32 t) { return s == t; }),
    Test("Pd = cmp.gt(Rs,Rt)", [](i32 s, i32 t) { return s > t; }),
    Test("Pd = cmp.gtu(Rs,Rt)", [](u32 s, u32 t) { return s > t; }),
    Test("Pd = cmp.eq(Rss,Rtt)", [](u64 s, u64 t) { return s == t; }),
    Test("Pd = cmp.gt(Rss,Rtt)", [](i64 s, i64 t) { return s > t; }),
    Test("Pd = cmp.gtu(Rss,Rtt)", [](u64 s, u64 t) { return s > t; }),
    Test("Pd = Rs==Rt", [](u32 s, u32 t) { return s == t; }),
    Test("Pd = Rs!=Rt", [](u32 s, u32 t) { return s != t; }),
    Test("Pd = Rs>=Rt", [](i32 s, i32 t) { return s >= t; }),
    Test("Pd = Rs<=Rt", [](i32 s, i32 t) { return s <= t; }),
    Set<u32>("Rd = cmp.eq(Rs,Rt)", [](u32 s, u32 t) { return s == t; }),
    Set<u32>("Rd = !cmp.eq(Rs,Rt)", [](u32 s, u32 t) { return s != t; }),
    Test("Pd = cmpb.eq(Rs,Rt)", [](u32 s, u32 t) { return Lane<u8>(s, 0) == Lane<u8>(t, 0); }),
    Test("Pd = cmpb.gt(Rs,Rt)", [](u32 s, u32 t) { return Lane<i8>(s, 0) > Lane<i8>(t, 0); }),
    Test("Pd = cmpb.gtu(Rs,Rt)", [](u32 s, u32 t) { return Lane<u8>(s, 0) > Lane<u8>(t, 0); }),
    Test("Pd = cmph.eq(Rs,Rt)", [](u32 s, u32 t) { return Lane<u16>(s, 0) == Lane<u16>(t, 0); }),
    Test("Pd = cmph.gt(Rs,Rt)", [](u32 s, u32 t) { return Lane<i16>(s, 0) > Lane<i16>(t, 0); }),
    Test("Pd = cmph.gtu(Rs,Rt)", [](u32 s, u32 t) { return Lane<u16>(s, 0) > Lane<u16>(t, 0); }),
    Test("Pd = cmpb.gtu(Rs,##u7)", [](u32 s, u32 i) { return Lane<u8>(s, 0) > i; }),
    Test("Pd = cmph.eq(Rs,##s8)", [](u32 s, i32 i) { return Lane<i16>(s, 0) == i; }),
    Test("Pd = cmph.gt(Rs,##s8)", [](u32 s, i32 i) { return Lane<i16>(s, 0) > i; }),
    Test("Pd = cmph.gtu(Rs,##u7)", [](u32 s, u32 i) { return Lane<u16>(s, 0) > i; }),
    Test("Pd = bitsclr(Rs,Rt)", [](u32 s, u32 t) { return (s & t) == 0; }),
    Test("Pd = bitsset(Rs,Rt)", [](u32 s, u32 t) { return (s & t) == t; }),
    Test("Pd = boundscheck(Rss,Rtt):raw:hi",
         [](u64 s, u64 t) {
           return Lane<u32>(t, 0) <= Lane<u32>(s, 1) && Lane<u32>(s, 1) < Lane<u32>(t, 1);
         }),
    Test("Pd = boundscheck(Rss,Rtt):raw:lo",
         [](u64 s, u64 t) {
           return Lane<u32>(t, 0) <= Lane<u32>(s, 0) && Lane<u32>(s, 0) < Lane<u32>(t, 1);
         }),
    Test("Pd = tlbmatch(Rss,Rt)", [](u64 s, u32 t) { return MatchesTlbEntry(s, t); }),

    // Predicates.
    Set<u32>("Pd = not(Ps)", [](u32 s) { return s ^ 0xff; }),
    Set<u32>("Pd = and(Pt,Ps)", [](u32 t, u32 s) { return t & s; }),
    Set<u32>("Pd = and(Pt,!Ps)", [](u32 t, u32 s) { return t & ~s; }),
    Set<u32>("Pd = or(Pt,Ps)", [](u32 t, u32 s) { return t | s; }),
    Set<u32>("Pd = or(Pt,!Ps)", [](u32 t, u32 s) { return t | (s ^ 0xff); }),
    Set<u32>("Pd = xor(Ps,Pt)", [](u32 s, u32 t) { return s ^ t; }),
    Set<u32>("Pd = and(Ps,and(Pt,Pu))", [](u32 s, u32 t, u32 u) { return s & t & u; }),
    Set<u32>("Pd = and(Ps,and(Pt,!Pu))", [](u32 s, u32 t, u32 u) { return s & t & ~u; }),
    Set<u32>("Pd = and(Ps,or(Pt,Pu))", [](u32 s, u32 t, u32 u) { return s & (t | u); }),
    Set<u32>("Pd = and(Ps,or(Pt,!Pu))", [](u32 s, u32 t, u32 u) { return s & (t | ~u); }),
    Set<u32>("Pd = or(Ps,and(Pt,Pu))", [](u32 s, u32 t, u32 u) { return s | (t & u); }),
    Set<u32>("Pd = or(Ps,and(Pt,!Pu))", [](u32 s, u32 t, u32 u) { return s | (t & ~u); }),
    Set<u32>("Pd = or(Ps,or(Pt,Pu))", [](u32 s, u32 t, u32 u) { return s | t | u; }),
    Set<u32>("Pd = or(Ps,or(Pt,!Pu))", [](u32 s, u32 t, u32 u) { return s | t | (u ^ 0xff); }),
    Test("Pd = all8(Ps)", [](u32 s) { return s == 0xff; }),
    Test("Pd = any8(Ps)", [](u32 s) { return s != 0; }),
    Test("Pd = fastcorner9(Ps,Pt)", [](u32 s, u32 t) { return HasNineInARing(s, t); }),
    Set<u32>("Rd = vitpack(Ps,Pt)", [](u32 s, u32 t) { return (s & 0x55) | (t & 0xaa); }),
    Set<u64>("Rdd = mask(Pt)", [](u32 t) { return ByteMask(t); }),

    // Lanes.
    Set<u32>("Rd = vaddh(Rs,Rt)[:sat]", kAdd<i16, u32>),
    Set<u32>("Rd = vadduh(Rs,Rt)[:sat]", kAdd<u16, u32>),
    Set<u32>("Rd = vsubh(Rt,Rs)[:sat]", kSub<i16, u32>),
    Set<u32>("Rd = vsubuh(Rt,Rs)[:sat]", kSub<u16, u32>),
    Set<u32>("Rd = vavgh(Rs,Rt)[:rnd]", kAverage<i16, u32>),
    Set<u32>("Rd = vnavgh(Rt,Rs)", kHalfDifference<i16, u32>),
    Set<u64>("Rdd = vaddub(Rss,Rtt)[:sat]", kAdd<u8>),
    Set<u64>("Rdd = vaddh(Rss,Rtt)[:sat]", kAdd<i16>),
    Set<u64>("Rdd = vadduh(Rss,Rtt)[:sat]", kAdd<u16>),
    Set<u64>("Rdd = vaddw(Rss,Rtt)[:sat]", kAdd<i32>),
    Set<u64>("Rdd = vsubub(Rtt,Rss)[:sat]", kSub<u8>),
    Set<u64>("Rdd = vsubh(Rtt,Rss)[:sat]", kSub<i16>),
    Set<u64>("Rdd = vsubuh(Rtt,Rss)[:sat]", kSub<u16>),
    Set<u64>("Rdd = vsubw(Rtt,Rss)[:sat]", kSub<i32>),
    Set<u64>("Rdd = vavgub(Rss,Rtt)[:rnd]", kAverage<u8>),
    Set<u64>("Rdd = vavgh(Rss,Rtt)[:rnd][:crnd]", kAverage<i16>),
    Set<u64>("Rdd = vavguh(Rss,Rtt)[:rnd]", kAverage<u16>),
    Set<u64>("Rdd = vavgw(Rss,Rtt)[:rnd][:crnd]", kAverage<i32>),
    Set<u64>("Rdd = vavguw(Rss,Rtt)[:rnd]", kAverage<u32>),
    Set<u64>("Rdd = vnavgh(Rtt,Rss)[:rnd][:crnd][:sat]", kHalfDifference<i16>),
    Set<u64>("Rdd = vnavgw(Rtt,Rss)[:rnd][:crnd][:sat]", kHalfDifference<i32>),
    Set<u64>("Rdd = vabsh(Rss)[:sat]", kAbs<i16>),
    Set<u64>("Rdd = vabsw(Rss)[:sat]", kAbs<i32>),
    Set<u64>("Rdd = vabsdiffb(Rtt,Rss)", kDistance<i8>),
    Set<u64>("Rdd = vabsdiffub(Rtt,Rss)", kDistance<u8>),
    Set<u64>("Rdd = vabsdiffh(Rtt,Rss)", kDistance<i16>),
    Set<u64>("Rdd = vabsdiffw(Rtt,Rss)", kDistance<i32>),
    Set<u64>("Rdd = vmaxb(Rtt,Rss)", kMax<i8>),
    Set<u64>("Rdd = vmaxub(Rtt,Rss)", kMax<u8>),
    Set<u64>("Rdd = vmaxh(Rtt,Rss)", kMax<i16>),
    Set<u64>("Rdd = vmaxuh(Rtt,Rss)", kMax<u16>),
    Set<u64>("Rdd = vmaxw(Rtt,Rss)", kMax<i32>),
    Set<u64>("Rdd = vmaxuw(Rtt,Rss)", kMax<u32>),
    Set<u64>("Rdd = vminb(Rtt,Rss)", kMin<i8>),
    Set<u64>("Rdd = vminub(Rtt,Rss)", kMin<u8>),
    Set<u64>("Rdd = vminh(Rtt,Rss)", kMin<i16>),
    Set<u64>("Rdd = vminuh(Rtt,Rss)", kMin<u16>),
    Set<u64>("Rdd = vminw(Rtt,Rss)", kMin<i32>),
    Set<u64>("Rdd = vminuw(Rtt,Rss)", kMin<u32>),
    Set<u64>("Rxx = vrmaxh(Rss,Ru)", kTrackExtreme<i16, Gt>),
    Set<u64>("Rxx = vrmaxuh(Rss,Ru)", kTrackExtreme<u16, Gt>),
    Set<u64>("Rxx = vrmaxw(Rss,Ru)", kTrackExtreme<i32, Gt>),
    Set<u64>("Rxx = vrmaxuw(Rss,Ru)", kTrackExtreme<u32, Gt>),
    Set<u64>("Rxx = vrminh(Rss,Ru)", kTrackExtreme<i16, Lt>),
    Set<u64>("Rxx = vrminuh(Rss,Ru)", kTrackExtreme<u16, Lt>),
    Set<u64>("Rxx = vrminw(Rss,Ru)", kTrackExtreme<i32, Lt>),
    Set<u64>("Rxx = vrminuw(Rss,Ru)", kTrackExtreme<u32, Lt>),
    Set<u32>("Pd = vcmpb.eq(Rss,Rtt)", kCompare<i8, Eq>),
    Set<u32>("Pd = vcmpb.gt(Rss,Rtt)", kCompare<i8, Gt>),
    Set<u32>("Pd = vcmpb.gtu(Rss,Rtt)", kCompare<u8, Gt>),
    Set<u32>("Pd = vcmph.eq(Rss,Rtt)", kCompare<i16, Eq>),
    Set<u32>("Pd = vcmph.gt(Rss,Rtt)", kCompare<i16, Gt>),
    Set<u32>("Pd = vcmph.gtu(Rss,Rtt)", kCompare<u16, Gt>),
    Set<u32>("Pd = vcmpw.eq(Rss,Rtt)", kCompare<i32, Eq>),
    Set<u32>("Pd = vcmpw.gt(Rss,Rtt)", kCompare<i32, Gt>),
    Set<u32>("Pd = vcmpw.gtu(Rss,Rtt)", kCompare<u32, Gt>),
    Set<u32>("Pd = vcmpb.eq(Rss,#s8)", kCompareEach<i8, Eq>),
    Set<u32>("Pd = vcmpb.gt(Rss,#s8)", kCompareEach<i8, Gt>),
    Set<u32>("Pd = vcmpb.gtu(Rss,#u7)", kCompareEach<u8, Gt>),
    Set<u32>("Pd = vcmph.eq(Rss,#s8)", kCompareEach<i16, Eq>),
    Set<u32>("Pd = vcmph.gt(Rss,#s8)", kCompareEach<i16, Gt>),
    Set<u32>("Pd = vcmph.gtu(Rss,#u7)", kCompareEach<u16, Gt>),
    Set<u32>("Pd = vcmpw.eq(Rss,#s8)", kCompareEach<i32, Eq>),
    Set<u32>("Pd = vcmpw.gt(Rss,#s8)", kCompareEach<i32, Gt>),
    Set<u32>("Pd = vcmpw.gtu(Rss,#u7)", kCompareEach<u32, Gt>),
    Set<u64>("Rdd = vxaddsubh(Rss,Rtt):sat", kCrossAdd<i16, 1>),
    Set<u64>("Rdd = vxaddsubh(Rss,Rtt):rnd:>>1:sat", kCrossAdd<i16, 1, true>),
    Set<u64>("Rdd = vxaddsubw(Rss,Rtt):sat", kCrossAdd<i32, 1>),
    Set<u64>("Rdd = vxsubaddh(Rss,Rtt):sat", kCrossAdd<i16, -1>),
    Set<u64>("Rdd = vxsubaddh(Rss,Rtt):rnd:>>1:sat", kCrossAdd<i16, -1, true>),
    Set<u64>("Rdd = vxsubaddw(Rss,Rtt):sat", kCrossAdd<i32, -1>),
    Set<u32>("Rd = vraddh(Rss,Rtt)", kSumAll<i16>),
    Set<u32>("Rd = vradduh(Rss,Rtt)", kSumAll<u16>),
    Test("Pd = any8(vcmpb.eq(Rss,Rtt))",
         [](u64 s, u64 t) { return CompareLanes<u8, Eq>(s, t) != 0; }),
    Set<u64>("Rdd,Pe = vminub(Rtt,Rss)",
             [](u32& e, u64 t, u64 s) {
               e = CompareLanes<u8, Gt>(t, s);
               return kMin<u8>(t, s);
             }),
    Set<u64>("Rxx,Pd = vacsh(Rss,Rtt)",
             [](Mode m, u32& p, u64 x, u64 s, u64 t) { return AddCompareSelect(m, p, x, s, t); }),
    Set<u32>("Rd = vaddhub(Rss,Rtt):sat",
             [](Mode m, u64 s, u64 t) {
               return Build<u8, 4>(
                   [&](int i) { return m.Sat<u8>(Lane<i16>(s, i) + Lane<i16>(t, i)); });
             }),
    Set<u64>("Rxx += vraddub(Rss,Rtt)",
             [](u64 x, u64 s, u64 t) { return AddBytesToWords(x, s, t); }),
    Set<u64>("Rxx += vrsadub(Rss,Rtt)",
             [](u64 x, u64 s, u64 t) { return AddBytesToWords(x, kDistance<u8>(s, t), 0); }),
};

}  // namespace

std::span<const Row> ArithmeticRows() { return kRows; }

}  // namespace hexkiln::emulator::scalar
