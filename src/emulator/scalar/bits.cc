// Shifts, bit fields and permutations.
#include "emulator/scalar/row.h"

namespace hexkiln::emulator::scalar {
namespace {

// A shift count in a register is its low 7 bits, signed: a negative one shifts the other way.
int Count(u32 bits) { return static_cast<i32>(bits << 25) >> 25; }

u64 Lsl(u64 value, int count) {
  return count >= 64 || count <= -64 ? 0 : count >= 0 ? value << count : value >> -count;
}
i64 Asl(i64 value, int count) {
  return count >= 0 ? static_cast<i64>(Lsl(value, count)) : value >> std::min(-count, 63);
}
i64 AslSaturating(Mode m, i32 value, int count) {
  return m.Sat<i32>(Asl(value, std::min(count, 32)));
}
i64 AsrRounding(i64 value, u32 count) { return (value >> count >> 1) + (value >> count & 1); }

u64 LowBits(u32 count) { return (u64{1} << count) - 1; }

u64 Field(u64 value, u32 width, int offset) { return Lsl(value, -offset) & LowBits(width); }
i64 SignedField(u64 value, u32 width, int offset) {
  return Asl(static_cast<i64>(Lsl(Field(value, width, offset), 64 - width)), width - 64);
}
u64 Insert(u64 into, u64 value, u32 width, int offset) {
  if (offset < 0) return 0;
  return (into & ~(LowBits(width) << offset)) | (value & LowBits(width)) << offset;
}
// A field's place, in a register pair.
u32 Width(u64 place) { return (place >> 32) % 64; }
int Offset(u64 place) { return Count(place); }

template <class T>
int LeadingSigns(T value) {
  return std::max(std::countl_zero(value), std::countl_one(value));
}

// Bit i of the result is bit from(i) of the value.
u64 Permute(u64 value, auto from) {
  u64 result = 0;
  for (int i = 0; i < 64; ++i) result |= (value >> from(i) & 1) << i;
  return result;
}

u64 Align(u64 high, u64 low, u32 bytes) {
  return Lsl(high, 64 - bytes % 8 * 8) | low >> bytes % 8 * 8;
}
u64 Splice(u64 low, u64 high, u32 bytes) {
  return high << bytes % 8 * 8 | (low & LowBits(bytes % 8 * 8));
}

// Part 0 (real) or 1 of complex number `index` in lanes of T, times 1, -j, j or -1.
template <class T>
i64 Rotated(u64 numbers, int index, u32 controls, int part) {
  const u32 control = controls >> 2 * index & 3;
  const i64 value = Lane<T>(numbers, 2 * index + (control == 1 || control == 2 ? 1 - part : part));
  return (control >> (1 - part) & 1) != 0 ? -value : value;
}

i64 NegatedIf(u32 bits, u64 halves, int i) {
  return (bits >> i & 1) != 0 ? -Lane<i16>(halves, i) : Lane<i16>(halves, i);
}

// Signed lanes shift arithmetically, unsigned ones logically.
template <class T, int kDirection>
constexpr auto kShiftLanes =
    [](u64 s, u32 t) { return Map<T>(s, [&](i64 x) { return Asl(x, kDirection * Count(t)); }); };
template <class From, class To, class W = u64>
constexpr auto kNarrow = [](Mode m, W s) {
  return Build<To, kLanes<From>>([&](int i) { return m.Sat<To>(Lane<From>(s, i)); });
};
template <class From, class To>
constexpr auto kClamp =
    [](Mode m, u64 s) { return Map<From>(s, [&](i64 x) { return m.Sat<To>(x); }); };
template <class From, class To>
constexpr auto kWiden = [](u32 s) { return Build<To>([&](int i) { return Lane<From>(s, i); }); };
template <class T, int kOdd>
constexpr auto kShuffle = [](u64 high, u64 low) {
  return Build<T>([&](int i) { return Lane<T>(i % 2 != 0 ? high : low, i / 2 * 2 + kOdd); });
};
template <class T, int kOdd>
constexpr auto kTruncate = [](u64 high, u64 low) {
  return Build<T>(
      [&](int i) { return Lane<T>(2 * i < kLanes<T> ? low : high, 2 * i % kLanes<T> + kOdd); });
};
template <int kScale>
constexpr auto kTableIndex = [](u32 x, u32 s, u32 width, i32 offset) {
  return Insert(x, Field(s, width, offset + kScale), width, kScale);
};

constexpr Row kRows[] = {
    // Shifts.
    Set<u32>("Rd = asl(Rs,#u5)", [](u32 s, u32 n) { return s << n; }),
    Set<u32>("Rd = asr(Rs,#u5)", [](i32 s, u32 n) { return s >> n; }),
    Set<u32>("Rd = lsr(Rs,#u5)", [](u32 s, u32 n) { return s >> n; }),
    Set<u32>("Rd = rol(Rs,#u5)", [](u32 s, i32 n) { return std::rotl(s, n); }),
    Set<u32>("Rd = asl(Rs,Rt)", [](i32 s, u32 t) { return Asl(s, Count(t)); }),
    Set<u32>("Rd = asr(Rs,Rt)", [](i32 s, u32 t) { return Asl(s, -Count(t)); }),
    Set<u32>("Rd = lsl(Rs,Rt)", [](u32 s, u32 t) { return Lsl(s, Count(t)); }),
    Set<u32>("Rd = lsr(Rs,Rt)", [](u32 s, u32 t) { return Lsl(s, -Count(t)); }),
    Set<u32>("Rd = asl(Rs,Rt):sat",
             [](Mode m, i32 s, u32 t) { return AslSaturating(m, s, Count(t)); }),
    Set<u32>("Rd = asr(Rs,Rt):sat",
             [](Mode m, i32 s, u32 t) { return AslSaturating(m, s, -Count(t)); }),
    Set<u32>("Rd = asr(Rs,#u5):rnd", [](i32 s, u32 n) { return AsrRounding(s, n); }),
    Set<u32>("Rd = aslh(Rs)", [](u32 s) { return s << 16; }),
    Set<u32>("Rd = asrh(Rs)", [](i32 s) { return s >> 16; }),
    Set<u64>("Rdd = asl(Rss,Rt)", [](i64 s, u32 t) { return Asl(s, Count(t)); }),
    Set<u64>("Rdd = asr(Rss,Rt)", [](i64 s, u32 t) { return Asl(s, -Count(t)); }),
    Set<u64>("Rdd = lsl(Rss,Rt)", [](u64 s, u32 t) { return Lsl(s, Count(t)); }),
    Set<u64>("Rdd = lsr(Rss,Rt)", [](u64 s, u32 t) { return Lsl(s, -Count(t)); }),
    Set<u64>("Rdd = rol(Rss,#u6)", [](u64 s, i32 n) { return std::rotl(s, n); }),
    Set<u64>("Rdd = asr(Rss,#u6):rnd", [](i64 s, u32 n) { return AsrRounding(s, n); }),
    Set<u32>("Rd = addasl(Rt,Rs,#u3)", [](u32 t, u32 s, u32 n) { return t + (s << n); }),
    Set<u32>("Rx = add(#u8,asl(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i + (x << n); }),
    Set<u32>("Rx = add(#u8,lsr(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i + (x >> n); }),
    Set<u32>("Rx = sub(#u8,asl(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i - (x << n); }),
    Set<u32>("Rx = sub(#u8,lsr(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i - (x >> n); }),
    Set<u32>("Rx = and(#u8,asl(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i & (x << n); }),
    Set<u32>("Rx = and(#u8,lsr(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i & (x >> n); }),
    Set<u32>("Rx = or(#u8,asl(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i | (x << n); }),
    Set<u32>("Rx = or(#u8,lsr(Rx,#U5))", [](u32 i, u32 x, u32 n) { return i | (x >> n); }),
    Set<u64>("Rdd = vaslh(Rss,Rt)", kShiftLanes<i16, 1>),
    Set<u64>("Rdd = vaslw(Rss,Rt)", kShiftLanes<i32, 1>),
    Set<u64>("Rdd = vasrh(Rss,Rt)", kShiftLanes<i16, -1>),
    Set<u64>("Rdd = vasrw(Rss,Rt)", kShiftLanes<i32, -1>),
    Set<u64>("Rdd = vlslh(Rss,Rt)", kShiftLanes<u16, 1>),
    Set<u64>("Rdd = vlslw(Rss,Rt)", kShiftLanes<u32, 1>),
    Set<u64>("Rdd = vlsrh(Rss,Rt)", kShiftLanes<u16, -1>),
    Set<u64>("Rdd = vlsrw(Rss,Rt)", kShiftLanes<u32, -1>),
    Set<u32>("Rd = vasrw(Rss,Rt)",
             [](u64 s, u32 t) { return kTruncate<u16, 0>(0, kShiftLanes<i32, -1>(s, t)); }),
    Set<u64>("Rdd = vasrh(Rss,#u4):raw",
             [](u64 s, u32 n) { return Map<i16>(s, [&](i64 x) { return AsrRounding(x, n); }); }),
    Set<u32>("Rd = vasrhub(Rss,#u4):raw",
             [](Mode m, u64 s, u32 n) {
               return kNarrow<i16, u8>(m, Map<i16>(s, [&](i64 x) { return AsrRounding(x, n); }));
             }),
    Set<u32>("Rd = vasrhub(Rss,#u4):sat",
             [](Mode m, u64 s, u32 n) { return kNarrow<i16, u8>(m, kShiftLanes<i16, -1>(s, n)); }),

    // Bits and fields.
    Test("Pd = tstbit(Rs,Rt)", [](u32 s, u32 t) { return (s & Lsl(1, Count(t))) != 0; }),
    Set<u32>("Rd = setbit(Rs,Rt)", [](u32 s, u32 t) { return s | Lsl(1, Count(t)); }),
    Set<u32>("Rd = clrbit(Rs,Rt)", [](u32 s, u32 t) { return s & ~Lsl(1, Count(t)); }),
    Set<u32>("Rd = togglebit(Rs,Rt)", [](u32 s, u32 t) { return s ^ Lsl(1, Count(t)); }),
    Set<u32>("Rd = mask(#u5,#U5)", [](u32 width, u32 offset) { return LowBits(width) << offset; }),
    Set<u64>("Rdd = bitsplit(Rs,Rt)",
             [](u32 s, u32 t) { return Combine(s >> t % 32, s & LowBits(t % 32)); }),
    Set<u32>("Rd = extractu(Rs,#u5,#U5)", [](u32 s, u32 w, i32 o) { return Field(s, w, o); }),
    Set<u32>("Rd = extract(Rs,#u5,#U5)", [](u32 s, u32 w, i32 o) { return SignedField(s, w, o); }),
    Set<u32>("Rx = insert(Rs,#u5,#U5)",
             [](u32 x, u32 s, u32 w, i32 o) { return Insert(x, s, w, o); }),
    Set<u64>("Rdd = extractu(Rss,#u6,#U6)", [](u64 s, u32 w, i32 o) { return Field(s, w, o); }),
    Set<u64>("Rdd = extract(Rss,#u6,#U6)",
             [](u64 s, u32 w, i32 o) { return SignedField(s, w, o); }),
    Set<u64>("Rxx = insert(Rss,#u6,#U6)",
             [](u64 x, u64 s, u32 w, i32 o) { return Insert(x, s, w, o); }),
    Set<u32>("Rd = extractu(Rs,Rtt)", [](u32 s, u64 t) { return Field(s, Width(t), Offset(t)); }),
    Set<u32>("Rd = extract(Rs,Rtt)",
             [](u32 s, u64 t) { return SignedField(s, Width(t), Offset(t)); }),
    Set<u32>("Rx = insert(Rs,Rtt)",
             [](u32 x, u32 s, u64 t) { return Insert(x, s, Width(t), Offset(t)); }),
    Set<u64>("Rdd = extractu(Rss,Rtt)", [](u64 s, u64 t) { return Field(s, Width(t), Offset(t)); }),
    Set<u64>("Rdd = extract(Rss,Rtt)",
             [](u64 s, u64 t) { return SignedField(s, Width(t), Offset(t)); }),
    Set<u64>("Rxx = insert(Rss,Rtt)",
             [](u64 x, u64 s, u64 t) { return Insert(x, s, Width(t), Offset(t)); }),
    Set<u32>("Rx = tableidxb(Rs,#u4,#S6):raw", kTableIndex<0>),
    Set<u32>("Rx = tableidxh(Rs,#u4,#S6):raw", kTableIndex<1>),
    Set<u32>("Rx = tableidxw(Rs,#u4,#S6):raw", kTableIndex<2>),
    Set<u32>("Rx = tableidxd(Rs,#u4,#S6):raw", kTableIndex<3>),

    // Counts.
    Set<u32>("Rd = cl0(Rs)", [](u32 s) { return std::countl_zero(s); }),
    Set<u32>("Rd = cl0(Rss)", [](u64 s) { return std::countl_zero(s); }),
    Set<u32>("Rd = cl1(Rs)", [](u32 s) { return std::countl_one(s); }),
    Set<u32>("Rd = cl1(Rss)", [](u64 s) { return std::countl_one(s); }),
    Set<u32>("Rd = ct0(Rs)", [](u32 s) { return std::countr_zero(s); }),
    Set<u32>("Rd = ct0(Rss)", [](u64 s) { return std::countr_zero(s); }),
    Set<u32>("Rd = ct1(Rs)", [](u32 s) { return std::countr_one(s); }),
    Set<u32>("Rd = ct1(Rss)", [](u64 s) { return std::countr_one(s); }),
    Set<u32>("Rd = clb(Rs)", [](u32 s) { return LeadingSigns(s); }),
    Set<u32>("Rd = clb(Rss)", [](u64 s) { return LeadingSigns(s); }),
    Set<u32>("Rd = add(clb(Rs),#s6)", [](u32 s, u32 i) { return LeadingSigns(s) + i; }),
    Set<u32>("Rd = add(clb(Rss),#s6)", [](u64 s, u32 i) { return LeadingSigns(s) + i; }),
    Set<u32>("Rd = normamt(Rs)", [](u32 s) { return s == 0 ? 0 : LeadingSigns(s) - 1; }),
    Set<u32>("Rd = normamt(Rss)", [](u64 s) { return s == 0 ? 0 : LeadingSigns(s) - 1; }),
    Set<u32>("Rd = popcount(Rss)", [](u64 s) { return std::popcount(s); }),
    Set<u32>("Rd = parity(Rs,Rt)", [](u32 s, u32 t) { return std::popcount(s & t) & 1; }),
    Set<u32>("Rd = parity(Rss,Rtt)", [](u64 s, u64 t) { return std::popcount(s & t) & 1; }),
    Set<u64>("Rdd = lfs(Rss,Rtt)",
             [](u64 s, u64 t) { return s >> 1 | Lsl(std::popcount(s & t), 63); }),

    // Permutations.
    Set<u32>("Rd = brev(Rs)", [](u32 s) { return Permute(s, [](int i) { return i ^ 31; }); }),
    Set<u64>("Rdd = brev(Rss)", [](u64 s) { return Permute(s, [](int i) { return i ^ 63; }); }),
    Set<u64>("Rdd = interleave(Rss)",
             [](u64 s) { return Permute(s, [](int i) { return i % 2 * 32 + i / 2; }); }),
    Set<u64>("Rdd = deinterleave(Rss)",
             [](u64 s) { return Permute(s, [](int i) { return i % 32 * 2 + i / 32; }); }),
    Set<u32>("Rd = swiz(Rs)", [](u32 s) { return __builtin_bswap32(s); }),
    Set<u64>("Rdd = packhl(Rs,Rt)",
             [](u32 s, u32 t) { return kWiden<u16, u32>(s) << 16 | kWiden<u16, u32>(t); }),
    Set<u64>("Rdd = shuffeb(Rss,Rtt)", kShuffle<u8, 0>),
    Set<u64>("Rdd = shuffeh(Rss,Rtt)", kShuffle<u16, 0>),
    Set<u64>("Rdd = shuffob(Rtt,Rss)", kShuffle<u8, 1>),
    Set<u64>("Rdd = shuffoh(Rtt,Rss)", kShuffle<u16, 1>),
    Set<u64>("Rdd = valignb(Rtt,Rss,#u3)", [](u64 t, u64 s, u32 n) { return Align(t, s, n); }),
    Set<u64>("Rdd = valignb(Rtt,Rss,Pu)", [](u64 t, u64 s, u32 n) { return Align(t, s, n); }),
    Set<u64>("Rdd = vspliceb(Rss,Rtt,#u3)", [](u64 s, u64 t, u32 n) { return Splice(s, t, n); }),
    Set<u64>("Rdd = vspliceb(Rss,Rtt,Pu)", [](u64 s, u64 t, u32 n) { return Splice(s, t, n); }),
    Set<u32>("Rd = vsplatb(Rs)", [](u32 s) { return (s & 0xff) * 0x0101'0101; }),
    Set<u64>("Rdd = vsplatb(Rs)", [](u32 s) { return (s & 0xff) * u64{0x0101'0101'0101'0101}; }),
    Set<u64>("Rdd = vsplath(Rs)", [](u32 s) { return (s & 0xffff) * u64{0x0001'0001'0001'0001}; }),

    // Widening and narrowing.
    Set<u64>("Rdd = vsxtbh(Rs)", kWiden<i8, i16>),
    Set<u64>("Rdd = vsxthw(Rs)", kWiden<i16, i32>),
    Set<u64>("Rdd = vzxtbh(Rs)", kWiden<u8, u16>),
    Set<u64>("Rdd = vzxthw(Rs)", kWiden<u16, u32>),
    Set<u32>("Rd = vtrunehb(Rss)", [](u64 s) { return kTruncate<u8, 0>(0, s); }),
    Set<u32>("Rd = vtrunohb(Rss)", [](u64 s) { return kTruncate<u8, 1>(0, s); }),
    Set<u64>("Rdd = vtrunehb(Rss,Rtt)", kTruncate<u8, 0>),
    Set<u64>("Rdd = vtrunohb(Rss,Rtt)", kTruncate<u8, 1>),
    Set<u64>("Rdd = vtrunewh(Rss,Rtt)", kTruncate<u16, 0>),
    Set<u64>("Rdd = vtrunowh(Rss,Rtt)", kTruncate<u16, 1>),
    Set<u32>("Rd = vsathb(Rs)", kNarrow<i16, i8, u32>),
    Set<u32>("Rd = vsathub(Rs)", kNarrow<i16, u8, u32>),
    Set<u32>("Rd = vsathb(Rss)", kNarrow<i16, i8>),
    Set<u32>("Rd = vsathub(Rss)", kNarrow<i16, u8>),
    Set<u32>("Rd = vsatwh(Rss)", kNarrow<i32, i16>),
    Set<u32>("Rd = vsatwuh(Rss)", kNarrow<i32, u16>),
    Set<u64>("Rdd = vsathb(Rss)", kClamp<i16, i8>),
    Set<u64>("Rdd = vsathub(Rss)", kClamp<i16, u8>),
    Set<u64>("Rdd = vsatwh(Rss)", kClamp<i32, i16>),
    Set<u64>("Rdd = vsatwuh(Rss)", kClamp<i32, u16>),
    Set<u32>("Rd = vrndwh(Rss)[:sat]",
             [](Mode m, u64 s) {
               return Build<i16, 2>(
                   [&](int i) { return m.Fit<i32>(Lane<i32>(s, i) + 0x8000) >> 16; });
             }),

    // Signs and quarter turns.
    Set<u64>("Rdd = vconj(Rss):sat",
             [](Mode m, u64 s) {
               return Build<i16>([&](int i) { return m.Sat<i16>(NegatedIf(0b1010, s, i)); });
             }),
    Set<u64>("Rdd = vcnegh(Rss,Rt)",
             [](Mode m, u64 s, u32 t) {
               return Build<i16>([&](int i) { return m.Sat<i16>(NegatedIf(t, s, i)); });
             }),
    Set<u64>(
        "Rxx += vrcnegh(Rss,Rt)",
        [](u64 x, u64 s, u32 t) { return x + Sum(4, [&](int i) { return NegatedIf(t, s, i); }); }),
    Set<u64>("Rdd = vcrotate(Rss,Rt)",
             [](Mode m, u64 s, u32 t) {
               return Build<i16>(
                   [&](int i) { return m.Sat<i16>(Rotated<i16>(s, i / 2, t, i % 2)); });
             }),
    Set<u64>("Rxx += vrcrotate(Rss,Rt,#u2)",
             [](u64 x, u64 s, u32 t, u32 n) {
               return Build<i32>([&](int part) {
                 return Lane<i32>(x, part) +
                        Sum(4, [&](int i) { return Rotated<i8>(s, i, t >> 8 * n, part); });
               });
             }),
};

}  // namespace

std::span<const Row> BitRows() { return kRows; }

}  // namespace hexkiln::emulator::scalar
