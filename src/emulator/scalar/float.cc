// Single and double precision, and the steps from which libraries build division and square roots.
#include <cmath>

#include "emulator/scalar/row.h"
#include "emulator/scalar/soft_float.h"

namespace hexkiln::emulator::scalar {
namespace {

constexpr u32 kOne = 0x3f80'0000;
constexpr u32 kSign = 0x8000'0000;
constexpr u32 kInfinity = 0x7f80'0000;
constexpr u32 kNan = 0xffff'ffff;

// A float is a u32 and a double a u64.
template <class Bits>
constexpr const FloatFormat& kFormat = sizeof(Bits) == 4 ? kSingle : kDouble;

template <class Bits>
Real Value(Bits bits) {
  return kFormat<Bits>.Decode(bits);
}

template <class Bits>
Bits Rounded(Mode m, const Real& value) {
  return FloatUnit(m.usr).Encode(kFormat<Bits>, value);
}

template <class Bits>
Bits Scaled(Mode m, Bits bits, int power) {
  return Rounded<Bits>(m, Value(bits).Scaled(power));
}

// An integer that orders as the floats do, with -0 before +0.
template <class Bits>
i64 Rank(Bits bits) {
  const auto magnitude = static_cast<i64>(bits & ~kFormat<Bits>.sign());
  return Value(bits).negative ? -magnitude - 1 : magnitude;
}

template <class Bits>
std::partial_ordering Compare(Mode m, Bits s, Bits t) {
  if (FloatUnit(m.usr).Unordered(Value(s), Value(t))) return std::partial_ordering::unordered;
  if (Value(s).is_zero() && Value(t).is_zero()) return std::partial_ordering::equivalent;
  return Rank(s) <=> Rank(t);
}

template <class Bits>
bool IsNormal(Bits bits) {
  return Value(bits).kind == Real::Kind::kFinite && kFormat<Bits>.ExponentField(bits) != 0;
}

template <class Bits>
bool IsSubnormal(Bits bits) {
  return kFormat<Bits>.ExponentField(bits) == 0 && !Value(bits).is_zero();
}

u32 MultiplyAdd(Mode m, u32 x, u32 s, u32 t, int power = 0) {
  const FloatUnit unit(m.usr);
  return Rounded<u32>(m, unit.Add(unit.Multiply(Value(s), Value(t)), Value(x)).Scaled(power));
}

bool IsZeroProduct(u32 s, u32 t) {
  u32 flags = 0;
  return FloatUnit(flags).Multiply(Value(s), Value(t)).is_zero();
}

// For libraries: rounds to nearest, raises nothing, stays finite, and takes inf - inf as 0.
u32 QuietMultiplyAdd(u32 x, u32 s, u32 t) {
  u32 usr = 0;
  const Real product = FloatUnit(usr).Multiply(Value(s), Value(t));
  if (product.is_infinite() && Value(x).is_infinite() && product.negative != Value(x).negative)
    return 0;
  if (product.is_zero() && Value(x).is_zero()) return x;
  const u32 sum = MultiplyAdd({0, usr}, x, s, t);
  return (usr & FloatUnit::kOverflow) != 0 ? sum - 1 : sum;
}

// Operands brought into a range where Newton's method is safe. The last step of the method undoes
// that, by the power of two in `adjust`.
struct Prepared {
  u32 numerator;
  u32 denominator;
  std::optional<u32> seed;  // if the operands are special
  u32 adjust = 0;
};

Prepared PrepareDivision(Mode m, u32 n, u32 d) {
  const FloatUnit unit(m.usr);
  const Real a = Value(n);
  const Real b = Value(d);
  if (unit.Unordered(a, b)) return {kNan, kNan, kNan};
  if ((a.is_infinite() && b.is_infinite()) || (a.is_zero() && b.is_zero())) {
    unit.Raise(FloatUnit::kInvalid);
    return {kNan, kNan, kNan};
  }
  const u32 sign = (n ^ d) & kSign;
  if (b.is_zero() && !a.is_infinite()) unit.Raise(FloatUnit::kDivideByZero);
  if (b.is_zero() || a.is_infinite()) return {sign | kInfinity, kOne, kOne};
  if (b.is_infinite() || a.is_zero()) return {sign, kOne, kOne};

  const auto scaled = [&](int n_power, int d_power) {
    return Prepared{Scaled(m, n, n_power),
                    Scaled(m, d, d_power),
                    {},
                    static_cast<u32>(d_power - n_power) & 0xff};
  };
  const int n_field = kSingle.ExponentField(n);
  const int d_field = kSingle.ExponentField(d);
  const int quotient_field = n_field - d_field + kSingle.bias();
  if (quotient_field <= 23) return scaled(64, -64);
  if (quotient_field > 230) return scaled(-32, 32);
  if (n_field <= 25) return scaled(64, 64);
  if (d_field <= 1) return scaled(32, 32);
  if (d_field > 252) return scaled(-32, -32);
  return {n, d};
}

// The radicand is the denominator.
Prepared PrepareRoot(Mode m, u32 r) {
  const FloatUnit unit(m.usr);
  const Real value = Value(r);
  if (unit.Unordered(value, value)) return {0, kNan, kNan};
  if (value.is_zero()) return {0, r, kOne};
  if (value.negative) {
    unit.Raise(FloatUnit::kInvalid);
    return {0, kNan, kNan};
  }
  if (value.is_infinite()) return {0, kSign | kInfinity, kSign | kInfinity};
  if (kSingle.ExponentField(r) <= 24) return {0, Scaled(m, r, 64), {}, static_cast<u8>(-32)};
  return {0, r};
}

// Seeds have 8 bits of fraction: those of the result at the middle of the operand's interval.
u32 Seed(int exponent_field, double between_half_and_one) {
  return (exponent_field & 0xff) << 23 | (std::lround(512 * between_half_and_one) - 256) << 15;
}

u32 ReciprocalSeed(u32 d) {
  const u32 interval = d >> 16 & 0x7f;
  // The reciprocal of the interval's middle, but for two entries of the chip's table, per QEMU.
  const double estimate = interval == 127   ? 0.5
                          : interval == 112 ? 273.0 / 512
                                            : 1 / (1 + (interval + 0.5) / 128);
  return (d & kSign) | Seed(253 - std::max(kSingle.ExponentField(d), 1), estimate) | 1;
}

u32 InverseRootSeed(u32 r) {
  const int exponent = kSingle.ExponentField(r) - kSingle.bias();
  const double middle = (1 + ((r >> 17 & 0x3f) + 0.5) / 64) * (exponent % 2 != 0 ? 2 : 1);
  return Seed(126 - (exponent >> 1), 1 / std::sqrt(middle));
}

// A double product takes dfmpyfix on each operand, dfmpyll, dfmpylh both ways round, and dfmpyhh.
u64 HighFraction(u64 bits) { return 0x10'0000 | (bits >> 32 & 0xf'ffff); }

u64 FixOperand(Mode m, u64 s, u64 t) {
  const auto is_large = [](u64 bits) {
    return IsNormal(bits) && kDouble.ExponentField(bits) >= 512;
  };
  return IsSubnormal(s) && is_large(t)   ? Scaled(m, s, 52)
         : IsSubnormal(t) && is_large(s) ? Scaled(m, s, -52)
                                         : s;
}

u64 FinishProduct(Mode m, u64 partial, u64 s, u64 t) {
  Real product = FloatUnit(m.usr).Multiply(Value(s), Value(t));
  if (product.kind == Real::Kind::kFinite && !product.is_zero()) {
    product.significand =
        (static_cast<unsigned __int128>(HighFraction(s) * HighFraction(t)) << 33) + partial;
    product.exponent = IsNormal(s) && IsNormal(t) ? product.exponent + 31 : -4096;
  }
  return Rounded<u64>(m, product);
}

template <class Bits, int kSignOfT>
constexpr auto kAdd = [](Mode m, Bits s, Bits t) {
  return Rounded<Bits>(m, FloatUnit(m.usr).Add(Value(s), kSignOfT > 0 ? Value(t) : -Value(t)));
};
template <class Bits, bool kLarger>
constexpr auto kExtreme = [](Mode m, Bits s, Bits t) -> Bits {
  if (!FloatUnit(m.usr).Unordered(Value(s), Value(t)))
    return (Rank(s) > Rank(t)) == kLarger ? s : t;
  return !Value(s).is_nan() ? s : !Value(t).is_nan() ? t : kFormat<Bits>.nan();
};
template <class Bits>
constexpr auto kClassify = [](Bits s, u32 classes) {
  const Real value = Value(s);
  const int bit = value.is_zero()       ? 0
                  : IsNormal(s)         ? 1
                  : IsSubnormal(s)      ? 2
                  : value.is_infinite() ? 3
                                        : 4;
  return (classes >> bit & 1) != 0;
};
template <class Integer, class Bits>
constexpr auto kFromInteger = [](Mode m, Integer s) {
  return Rounded<Bits>(m, {s < 0, s < 0 ? -static_cast<u64>(s) : static_cast<u64>(s)});
};
template <class Bits, class Integer>
constexpr auto kToInteger = [](Mode m, Bits s) {
  return FloatUnit(m.usr, m.Has(Mode::kChop))
      .ToInteger(Value(s), 8 * sizeof(Integer), std::is_signed_v<Integer>);
};

constexpr Row kRows[] = {
    Set<u32>("Rd = sfadd(Rs,Rt)", kAdd<u32, 1>),
    Set<u32>("Rd = sfsub(Rs,Rt)", kAdd<u32, -1>),
    Set<u64>("Rdd = dfadd(Rss,Rtt)", kAdd<u64, 1>),
    Set<u64>("Rdd = dfsub(Rss,Rtt)", kAdd<u64, -1>),
    Set<u32>("Rd = sfmpy(Rs,Rt)",
             [](Mode m, u32 s, u32 t) {
               return Rounded<u32>(m, FloatUnit(m.usr).Multiply(Value(s), Value(t)));
             }),
    Set<u32>("Rx += sfmpy(Rs,Rt)",
             [](Mode m, u32 x, u32 s, u32 t) { return MultiplyAdd(m, x, s, t); }),
    Set<u32>("Rx -= sfmpy(Rs,Rt)",
             [](Mode m, u32 x, u32 s, u32 t) { return MultiplyAdd(m, x, s ^ kSign, t); }),
    Set<u32>("Rd = sfmax(Rs,Rt)", kExtreme<u32, true>),
    Set<u32>("Rd = sfmin(Rs,Rt)", kExtreme<u32, false>),
    Set<u64>("Rdd = dfmax(Rss,Rtt)", kExtreme<u64, true>),
    Set<u64>("Rdd = dfmin(Rss,Rtt)", kExtreme<u64, false>),
    Set<u32>("Rd = sfmake(#u10):pos", [](u32 i) { return (121u << 23) + (i << 17); }),
    Set<u32>("Rd = sfmake(#u10):neg", [](u32 i) { return kSign + (121u << 23) + (i << 17); }),
    Set<u64>("Rdd = dfmake(#u10):pos", [](u32 i) { return Combine((1017u << 20) + (i << 14), 0); }),
    Set<u64>("Rdd = dfmake(#u10):neg",
             [](u32 i) { return Combine(kSign + (1017u << 20) + (i << 14), 0); }),

    Test("Pd = sfcmp.eq(Rs,Rt)", [](Mode m, u32 s, u32 t) { return std::is_eq(Compare(m, s, t)); }),
    Test("Pd = sfcmp.gt(Rs,Rt)", [](Mode m, u32 s, u32 t) { return std::is_gt(Compare(m, s, t)); }),
    Test("Pd = sfcmp.ge(Rs,Rt)",
         [](Mode m, u32 s, u32 t) { return std::is_gteq(Compare(m, s, t)); }),
    Test("Pd = sfcmp.uo(Rs,Rt)",
         [](Mode m, u32 s, u32 t) { return FloatUnit(m.usr).Unordered(Value(s), Value(t)); }),
    Test("Pd = sfclass(Rs,#u5)", kClassify<u32>),
    Test("Pd = dfcmp.eq(Rss,Rtt)",
         [](Mode m, u64 s, u64 t) { return std::is_eq(Compare(m, s, t)); }),
    Test("Pd = dfcmp.gt(Rss,Rtt)",
         [](Mode m, u64 s, u64 t) { return std::is_gt(Compare(m, s, t)); }),
    Test("Pd = dfcmp.ge(Rss,Rtt)",
         [](Mode m, u64 s, u64 t) { return std::is_gteq(Compare(m, s, t)); }),
    Test("Pd = dfcmp.uo(Rss,Rtt)",
         [](Mode m, u64 s, u64 t) { return FloatUnit(m.usr).Unordered(Value(s), Value(t)); }),
    Test("Pd = dfclass(Rss,#u5)", kClassify<u64>),

    Set<u32>("Rd = convert_w2sf(Rs)", kFromInteger<i32, u32>),
    Set<u32>("Rd = convert_uw2sf(Rs)", kFromInteger<u32, u32>),
    Set<u32>("Rd = convert_d2sf(Rss)", kFromInteger<i64, u32>),
    Set<u32>("Rd = convert_ud2sf(Rss)", kFromInteger<u64, u32>),
    Set<u32>("Rd = convert_sf2w(Rs)[:chop]", kToInteger<u32, i32>),
    Set<u32>("Rd = convert_sf2uw(Rs)[:chop]", kToInteger<u32, u32>),
    Set<u64>("Rdd = convert_sf2d(Rs)[:chop]", kToInteger<u32, i64>),
    Set<u64>("Rdd = convert_sf2ud(Rs)[:chop]", kToInteger<u32, u64>),
    Set<u64>("Rdd = convert_w2df(Rs)", kFromInteger<i32, u64>),
    Set<u64>("Rdd = convert_uw2df(Rs)", kFromInteger<u32, u64>),
    Set<u64>("Rdd = convert_d2df(Rss)", kFromInteger<i64, u64>),
    Set<u64>("Rdd = convert_ud2df(Rss)", kFromInteger<u64, u64>),
    Set<u32>("Rd = convert_df2w(Rss)[:chop]", kToInteger<u64, i32>),
    Set<u32>("Rd = convert_df2uw(Rss)[:chop]", kToInteger<u64, u32>),
    Set<u64>("Rdd = convert_df2d(Rss)[:chop]", kToInteger<u64, i64>),
    Set<u64>("Rdd = convert_df2ud(Rss)[:chop]", kToInteger<u64, u64>),
    Set<u64>("Rdd = convert_sf2df(Rs)", [](Mode m, u32 s) { return Rounded<u64>(m, Value(s)); }),
    Set<u32>("Rd = convert_df2sf(Rss)", [](Mode m, u64 s) { return Rounded<u32>(m, Value(s)); }),

    Set<u32>("Rd,Pe = sfrecipa(Rs,Rt)",
             [](Mode m, u32& adjust, u32 s, u32 t) {
               const Prepared p = PrepareDivision(m, s, t);
               adjust = p.adjust;
               return p.seed ? *p.seed : ReciprocalSeed(p.denominator);
             }),
    Set<u32>("Rd,Pe = sfinvsqrta(Rs)",
             [](Mode m, u32& adjust, u32 s) {
               const Prepared p = PrepareRoot(m, s);
               adjust = p.adjust;
               return p.seed ? *p.seed : InverseRootSeed(p.denominator);
             }),
    Set<u32>("Rd = sffixupn(Rs,Rt)",
             [](Mode m, u32 s, u32 t) { return PrepareDivision(m, s, t).numerator; }),
    Set<u32>("Rd = sffixupd(Rs,Rt)",
             [](Mode m, u32 s, u32 t) { return PrepareDivision(m, s, t).denominator; }),
    Set<u32>("Rd = sffixupr(Rs)", [](Mode m, u32 s) { return PrepareRoot(m, s).denominator; }),
    Set<u32>("Rx += sfmpy(Rs,Rt):lib",
             [](u32 x, u32 s, u32 t) { return QuietMultiplyAdd(x, s, t); }),
    Set<u32>("Rx -= sfmpy(Rs,Rt):lib",
             [](u32 x, u32 s, u32 t) { return QuietMultiplyAdd(x, s ^ kSign, t); }),
    Set<u32>("Rx += sfmpy(Rs,Rt,Pu):scale",
             [](Mode m, u32 x, u32 s, u32 t, u32 u) {
               return Value(x).is_zero() && IsZeroProduct(s, t)
                          ? x
                          : MultiplyAdd(m, x, s, t, Lane<i8>(u, 0));
             }),

    Set<u64>("Rdd = dfmpyfix(Rss,Rtt)", [](Mode m, u64 s, u64 t) { return FixOperand(m, s, t); }),
    Set<u64>("Rdd = dfmpyll(Rss,Rtt)",
             [](u64 s, u64 t) {
               const u64 product = (s & 0xffff'ffff) * (t & 0xffff'ffff);
               return product >> 32 << 1 | u64{product << 32 != 0};
             }),
    Set<u64>("Rxx += dfmpylh(Rss,Rtt)",
             [](u64 x, u64 s, u64 t) { return x + 2 * (s & 0xffff'ffff) * HighFraction(t); }),
    Set<u64>("Rxx += dfmpyhh(Rss,Rtt)",
             [](Mode m, u64 x, u64 s, u64 t) { return FinishProduct(m, x, s, t); }),
};

}  // namespace

std::span<const Row> FloatRows() { return kRows; }

}  // namespace hexkiln::emulator::scalar
