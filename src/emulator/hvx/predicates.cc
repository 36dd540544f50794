// Comparisons, and what else makes or uses a predicate register.
#include "emulator/hvx/qfloat.h"
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

// Qd = f(...), Qx &= f(...), Qx |= f(...) and Qx ^= f(...).
template <class F>
void DefineComparison(Table& table, std::array<isa::Op, 4> ops, F f) {
  table.Define({ops[0]}, f);
  table.Accumulate({ops[1]}, f, [](auto x, auto result) { return x & result; });
  table.Accumulate({ops[2]}, f, kOr);
  table.Accumulate({ops[3]}, f, [](auto x, auto result) { return x ^ result; });
}

template <class L>
constexpr auto kEqual = [](L u, L v) { return As<int8_t>(u == v); };
template <class L>
constexpr auto kGreater = [](L u, L v) { return As<int8_t>(u > v); };
template <class L>
constexpr auto kGreaterFloat =
    [](L u, L v) { return kGreater<L>(qfloat::Ordered(u), qfloat::Ordered(v)); };

void DefineComparisons(Table& table) {
  DefineComparison(table, {V6_veqb, V6_veqb_and, V6_veqb_or, V6_veqb_xor}, kEqual<B>);
  DefineComparison(table, {V6_veqh, V6_veqh_and, V6_veqh_or, V6_veqh_xor}, kEqual<H>);
  DefineComparison(table, {V6_veqw, V6_veqw_and, V6_veqw_or, V6_veqw_xor}, kEqual<W>);
  DefineComparison(table, {V6_vgtb, V6_vgtb_and, V6_vgtb_or, V6_vgtb_xor}, kGreater<B>);
  DefineComparison(table, {V6_vgth, V6_vgth_and, V6_vgth_or, V6_vgth_xor}, kGreater<H>);
  DefineComparison(table, {V6_vgtw, V6_vgtw_and, V6_vgtw_or, V6_vgtw_xor}, kGreater<W>);
  DefineComparison(table, {V6_vgtub, V6_vgtub_and, V6_vgtub_or, V6_vgtub_xor}, kGreater<UB>);
  DefineComparison(table, {V6_vgtuh, V6_vgtuh_and, V6_vgtuh_or, V6_vgtuh_xor}, kGreater<UH>);
  DefineComparison(table, {V6_vgtuw, V6_vgtuw_and, V6_vgtuw_or, V6_vgtuw_xor}, kGreater<UW>);
  DefineComparison(table, {V6_vgthf, V6_vgthf_and, V6_vgthf_or, V6_vgthf_xor}, kGreaterFloat<H>);
  DefineComparison(table, {V6_vgtbf, V6_vgtbf_and, V6_vgtbf_or, V6_vgtbf_xor}, kGreaterFloat<H>);
  DefineComparison(table, {V6_vgtsf, V6_vgtsf_and, V6_vgtsf_or, V6_vgtsf_xor}, kGreaterFloat<W>);
}

template <class F>
void DefineWithOr(Table& table, isa::Op op, isa::Op accumulating, F f) {
  table.Define({op}, f);
  table.Accumulate({accumulating}, f, kOr);
}

template <int... kByte>
UB ByteNumbers(std::integer_sequence<int, kByte...> /*bytes*/) {
  return UB{kByte...};
}

auto FirstBytes(uint32_t count) {
  return ByteNumbers(std::make_integer_sequence<int, kVectorBytes>{}) < UB(count);
}

// Each lane counts the bits that are set up to its last byte.
template <class L>
constexpr auto kPrefixSum = [](Vector q) {
  std::array<LaneOf<L>, kLaneCount<L>> sums;
  int count = 0;
  for (uint32_t i = 0; i < kVectorBytes; ++i) {
    count += q.bytes[i] & 1;
    sums[i / sizeof(LaneOf<L>)] = count;
  }
  return sums;
};

}  // namespace

void DefinePredicates(Table& table) {
  DefineComparisons(table);

  table.Define({V6_pred_and_n}, [](Q s, Q t) { return s & ~t; });
  table.Define({V6_pred_or_n}, [](Q s, Q t) { return s | ~t; });
  table.Define({V6_pred_scalar2}, [](uint32_t t) { return FirstBytes(t % kVectorBytes); });
  table.Define({V6_pred_scalar2v2},
               [](uint32_t t) { return FirstBytes((t - 1) % kVectorBytes + 1); });
  DefineWithOr(table, V6_vandvrt, V6_vandvrt_acc,
               [](B u, uint32_t t) { return (u & Repeat<B>(t)) != 0; });

  DefineWithOr(table, V6_vandqrt, V6_vandqrt_acc, [](Q u, uint32_t t) { return u & Repeat<B>(t); });
  DefineWithOr(table, V6_vandnqrt, V6_vandnqrt_acc,
               [](Q u, uint32_t t) { return ~u & Repeat<B>(t); });
  table.Define({V6_vandvnqv}, [](Q v, B u) { return ~v & u; });
  table.Define({V6_vmux}, [](Q t, B u, B v) { return Select(t, u, v); });
  table.Define({V6_vswap}, [](Q t, B u, B v) { return Pair<B>{Select(t, u, v), Select(t, v, u)}; });

  table.Define({V6_vprefixqb}, kPrefixSum<UB>);
  table.Define({V6_vprefixqh}, kPrefixSum<UH>);
  table.Define({V6_vprefixqw}, kPrefixSum<UW>);
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
