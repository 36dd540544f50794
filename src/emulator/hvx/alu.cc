// Integer addition and its relatives, logic, and moves.
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

// An operation on vectors, and the same on pairs.
template <class L, class F>
void DefineWithPair(Table& table, isa::Op op, isa::Op on_pairs, F /*f*/) {
  table.Define({op}, [](L u, L v) { return F{}(u, v); });
  table.Define({on_pairs}, [](Pair<L> u, Pair<L> v) {
    return Pair<L>{F{}(u.low, v.low), F{}(u.high, v.high)};
  });
}

// if (Qv) Vx = f(Vx, Vu), and if (!Qv).
template <class L, class F>
void DefineMasked(Table& table, isa::Op if_set, isa::Op if_clear, F /*f*/) {
  table.SetVectorised({if_set}, [](Thread& t, const Step& s) {
    const L x = Read<L>(t, s[1]);
    Write(t, s[1], Select(Read<Q>(t, s[0]), F{}(x, Read<L>(t, s[2])), x));
  });
  table.SetVectorised({if_clear}, [](Thread& t, const Step& s) {
    const L x = Read<L>(t, s[1]);
    Write(t, s[1], Select(Read<Q>(t, s[0]), x, F{}(x, Read<L>(t, s[2]))));
  });
}

template <class T>
void DefineWidening(Table& table, isa::Op add, isa::Op accumulate, isa::Op subtract) {
  using L = Wider<T>;
  table.DefineWithSum(add, accumulate, [](L u, L v) { return Widen<T>(u) + Widen<T>(v); });
  table.Define({subtract}, [](L u, L v) {
    return Pair<L>{Part<T>(u, 0) - Part<T>(v, 0), Part<T>(u, 1) - Part<T>(v, 1)};
  });
}

void DefineSums(Table& table) {
  const auto add = [](auto u, auto v) { return u + v; };
  DefineWithPair<B>(table, V6_vaddb, V6_vaddb_dv, add);
  DefineWithPair<H>(table, V6_vaddh, V6_vaddh_dv, add);
  DefineWithPair<W>(table, V6_vaddw, V6_vaddw_dv, add);
  DefineMasked<B>(table, V6_vaddbq, V6_vaddbnq, add);
  DefineMasked<H>(table, V6_vaddhq, V6_vaddhnq, add);
  DefineMasked<W>(table, V6_vaddwq, V6_vaddwnq, add);

  const auto subtract = [](auto u, auto v) { return u - v; };
  DefineWithPair<B>(table, V6_vsubb, V6_vsubb_dv, subtract);
  DefineWithPair<H>(table, V6_vsubh, V6_vsubh_dv, subtract);
  DefineWithPair<W>(table, V6_vsubw, V6_vsubw_dv, subtract);
  DefineMasked<B>(table, V6_vsubbq, V6_vsubbnq, subtract);
  DefineMasked<H>(table, V6_vsubhq, V6_vsubhnq, subtract);
  DefineMasked<W>(table, V6_vsubwq, V6_vsubwnq, subtract);

  DefineWidening<uint8_t>(table, V6_vaddubh, V6_vaddubh_acc, V6_vsububh);
  DefineWidening<int16_t>(table, V6_vaddhw, V6_vaddhw_acc, V6_vsubhw);
  DefineWidening<uint16_t>(table, V6_vadduhw, V6_vadduhw_acc, V6_vsubuhw);
}

void DefineSaturatingSums(Table& table) {
  const auto add = [](auto u, auto v) { return AddSaturating(u, v); };
  DefineWithPair<B>(table, V6_vaddbsat, V6_vaddbsat_dv, add);
  DefineWithPair<UB>(table, V6_vaddubsat, V6_vaddubsat_dv, add);
  DefineWithPair<H>(table, V6_vaddhsat, V6_vaddhsat_dv, add);
  DefineWithPair<UH>(table, V6_vadduhsat, V6_vadduhsat_dv, add);
  DefineWithPair<W>(table, V6_vaddwsat, V6_vaddwsat_dv, add);
  DefineWithPair<UW>(table, V6_vadduwsat, V6_vadduwsat_dv, add);

  const auto subtract = [](auto u, auto v) { return SubtractSaturating(u, v); };
  DefineWithPair<B>(table, V6_vsubbsat, V6_vsubbsat_dv, subtract);
  DefineWithPair<UB>(table, V6_vsububsat, V6_vsububsat_dv, subtract);
  DefineWithPair<H>(table, V6_vsubhsat, V6_vsubhsat_dv, subtract);
  DefineWithPair<UH>(table, V6_vsubuhsat, V6_vsubuhsat_dv, subtract);
  DefineWithPair<W>(table, V6_vsubwsat, V6_vsubwsat_dv, subtract);
  DefineWithPair<UW>(table, V6_vsubuwsat, V6_vsubuwsat_dv, subtract);

  // Flipping the top bit moves the unsigned range onto the signed one.
  table.Define({V6_vaddububb_sat}, [](B u, B v) { return AddSaturating(u ^ -128, v) ^ -128; });
  table.Define({V6_vsubububb_sat}, [](B u, B v) { return SubtractSaturating(u ^ -128, v) ^ -128; });
}

void AddWithCarry(Thread& thread, Operand sum, Operand carry_out, UW u, UW v, UW carry_in) {
  const UW partial = u + v;
  const UW total = partial + (carry_in & 1);
  Write(thread, sum, total);
  Write(thread, carry_out, (partial < u) | (total < partial));
}

void DefineCarries(Table& table) {
  table.Set({V6_vaddcarry}, [](Thread& t, const Step& s) {
    AddWithCarry(t, s[0], s[3], Read<UW>(t, s[1]), Read<UW>(t, s[2]), Read<UW>(t, s[3]));
  });
  table.Set({V6_vsubcarry}, [](Thread& t, const Step& s) {
    AddWithCarry(t, s[0], s[3], Read<UW>(t, s[1]), ~Read<UW>(t, s[2]), Read<UW>(t, s[3]));
  });
  table.Set({V6_vaddcarryo}, [](Thread& t, const Step& s) {
    AddWithCarry(t, s[0], s[1], Read<UW>(t, s[2]), Read<UW>(t, s[3]), 0);
  });
  table.Set({V6_vsubcarryo}, [](Thread& t, const Step& s) {
    AddWithCarry(t, s[0], s[1], Read<UW>(t, s[2]), ~Read<UW>(t, s[3]), 1);
  });
  // The smaller operand has room for the carry unless the sum saturates anyway.
  table.Define({V6_vaddcarrysat}, [](W u, W v, W q) {
    return AddSaturating(AddSaturating(Min(u, v), q & 1), Max(u, v));
  });
}

// These forms need no wider lanes.
template <class L>
void DefineAverages(Table& table, isa::Op down, isa::Op rounded, Table::Ops half_difference) {
  table.Define({down}, [](L u, L v) { return (u & v) + ((u ^ v) >> 1); });
  table.Define({rounded}, [](L u, L v) { return (u | v) - ((u ^ v) >> 1); });
  table.Define(half_difference, [](L u, L v) { return ((u ^ v) >> 1) - (~u & v); });
}

template <class L>
void DefineOrder(Table& table, Table::Ops min, Table::Ops max, Table::Ops distance) {
  table.Define(min, [](L u, L v) { return Min(u, v); });
  table.Define(max, [](L u, L v) { return Max(u, v); });
  table.Define(distance, [](L u, L v) { return Max(u, v) - Min(u, v); });
}

template <class L>
void DefineAbs(Table& table, isa::Op wrapping, isa::Op saturating) {
  table.Define({wrapping}, [](L u) { return Abs(u); });
  table.Define({saturating}, [](L u) { return Max(u, SubtractSaturating(L{}, u)); });
}

template <class L>
L LeadingZeros(L x) {
  return __builtin_elementwise_clzg(x, L(kLaneBits<L>));
}

template <class L>
void DefineCounts(Table& table, isa::Op zeros, isa::Op normalising_shift, isa::Op add_sign_bits) {
  table.Define({zeros}, [](L u) { return LeadingZeros(u); });
  table.Define({normalising_shift}, [](L u) { return LeadingZeros(u ^ SignMask(u)) - 1; });
  table.Define({add_sign_bits}, [](L u, L v) { return LeadingZeros(u ^ SignMask(u)) + v; });
}

void DefineLogicAndMoves(Table& table) {
  table.Define({V6_vand, V6_pred_and, V6_vandvqv}, [](B u, B v) { return u & v; });
  table.Define({V6_vor, V6_pred_or}, [](B u, B v) { return u | v; });
  table.Define({V6_vxor, V6_pred_xor}, [](B u, B v) { return u ^ v; });
  table.Define({V6_vnot, V6_pred_not}, [](B u) { return ~u; });

  table.Define({V6_vassign, V6_vassign_tmp, V6_vcmov, V6_vncmov}, [](B u) { return u; });
  table.Define({V6_vcombine, V6_vcombine_tmp, V6_vccombine, V6_vnccombine},
               [](B u, B v) { return Pair<B>{v, u}; });
  table.Define({V6_lvsplatb}, [](uint32_t t) { return UB(t); });
  table.Define({V6_lvsplath}, [](uint32_t t) { return UH(t); });
  table.Define({V6_lvsplatw}, [](uint32_t t) { return UW(t); });
  table.Set({V6_vinsertwr}, [](Thread& t, const Step& s) { Write(t, s[0], t.Word(s[1])); });
  table.Define({V6_extractw}, [](UW u, uint32_t s) -> uint32_t { return u[s % kVectorBytes / 4]; });
}

}  // namespace

void DefineAlu(Table& table) {
  DefineSums(table);
  DefineSaturatingSums(table);
  DefineCarries(table);
  DefineLogicAndMoves(table);

  DefineAverages<B>(table, V6_vavgb, V6_vavgbrnd, {V6_vnavgb});
  DefineAverages<UB>(table, V6_vavgub, V6_vavgubrnd, {V6_vnavgub});
  DefineAverages<H>(table, V6_vavgh, V6_vavghrnd, {V6_vnavgh});
  DefineAverages<UH>(table, V6_vavguh, V6_vavguhrnd, {});
  DefineAverages<W>(table, V6_vavgw, V6_vavgwrnd, {V6_vnavgw});
  DefineAverages<UW>(table, V6_vavguw, V6_vavguwrnd, {});

  DefineOrder<B>(table, {V6_vminb}, {V6_vmaxb}, {});
  DefineOrder<UB>(table, {V6_vminub}, {V6_vmaxub}, {V6_vabsdiffub});
  DefineOrder<H>(table, {V6_vminh}, {V6_vmaxh}, {V6_vabsdiffh});
  DefineOrder<UH>(table, {V6_vminuh}, {V6_vmaxuh}, {V6_vabsdiffuh});
  DefineOrder<W>(table, {V6_vminw}, {V6_vmaxw}, {V6_vabsdiffw});

  DefineAbs<B>(table, V6_vabsb, V6_vabsb_sat);
  DefineAbs<H>(table, V6_vabsh, V6_vabsh_sat);
  DefineAbs<W>(table, V6_vabsw, V6_vabsw_sat);

  DefineCounts<H>(table, V6_vcl0h, V6_vnormamth, V6_vaddclbh);
  DefineCounts<W>(table, V6_vcl0w, V6_vnormamtw, V6_vaddclbw);
  table.Define({V6_vpopcounth}, [](UH u) { return __builtin_elementwise_popcount(u); });
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
