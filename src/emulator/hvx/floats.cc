// Floating point: qfloat and its companions, and the IEEE instructions that no program should use.
#include <fmt/format.h>

#include <cstring>

#include "emulator/hvx/qfloat.h"
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

using qfloat::Halves;
using qfloat::Ieee;
using qfloat::Qf;
using qfloat::Words;

Operand Along(Operand operand, uint32_t bytes) { return {operand.offset + bytes}; }

// Vd = f(Vu[, Vv]), a slice at a time. No lane reads another slice, so a result may share a
// register with a source.
template <class F>
void DefineSliced(Table& table, isa::Op op, F /*f*/) {
  table.SetVectorised({op}, [](Thread& t, const Step& s) {
    const Operand d = s[0], u = s[1], v = s[2];
    for (uint32_t at = 0; at < kVectorBytes; at += qfloat::kSliceBytes) {
      const Step slice{.operands = {Along(d, at), Along(u, at), Along(v, at)}};
      Write(t, slice[0], Evaluate<1, F>(t, slice));
    }
  });
}

template <class L, class U, class V>
void DefineSums(Table& table, isa::Op add, isa::Op subtract) {
  DefineSliced(table, add, [](L u, L v) { return qfloat::Add(U::Unpack(u), V::Unpack(v)); });
  DefineSliced(table, subtract,
               [](L u, L v) { return qfloat::Add(U::Unpack(u), V::Unpack(V::Negate(v))); });
}

template <class L, class U, class V>
constexpr auto kMultiply = [](L u, L v) { return qfloat::Multiply(U::Unpack(u), V::Unpack(v)); };

template <class U, class V>
constexpr auto kMultiplyWide = [](Thread& t, const Step& s) {
  const Operand d = s[0], u = s[1], v = s[2];
  for (uint32_t at = 0; at < kVectorBytes; at += qfloat::kSliceBytes) {
    const auto a = U::Unpack(Read<Halves>(t, Along(u, at)));
    const auto b = V::Unpack(Read<Halves>(t, Along(v, at)));
    Write(t, Along(d, at), qfloat::MultiplyWide<0>(a, b));
    Write(t, Along(d, kVectorBytes + at), qfloat::MultiplyWide<1>(a, b));
  }
};

constexpr auto kNarrow = [](Thread& t, const Step& s) {
  const Operand d = s[0], u = s[1];
  for (uint32_t at = 0; at < kVectorBytes; at += qfloat::kSliceBytes) {
    Write(t, Along(d, at),
          Join(qfloat::ToHalf(Read<Words>(t, Along(u, at))),
               qfloat::ToHalf(Read<Words>(t, Along(u, kVectorBytes + at)))));
  }
};

template <class L>
void DefineConversions(Table& table, isa::Op to_ieee, isa::Op to_integer, isa::Op from_integer) {
  DefineSliced(table, to_ieee, [](L u) { return qfloat::ToIeee(u); });
  DefineSliced(table, to_integer, [](L u) { return qfloat::ToInteger(u); });
  DefineSliced(table, from_integer, [](L u) { return qfloat::FromInteger(u); });
}

template <class L>
void DefineOrder(Table& table, isa::Op min, isa::Op max) {
  using qfloat::Ordered;
  table.Define({min}, [](L u, L v) { return Ordered(u) < Ordered(v) ? u : v; });
  table.Define({max}, [](L u, L v) { return Ordered(u) > Ordered(v) ? u : v; });
}

void RefuseIeee(Thread& thread, const Step& step) {
  const isa::OpInfo& info = isa::Info(step.op);
  thread.Hazard("ieee-hvx",
                fmt::format("{} is IEEE floating point, which gives wrong results without a fault "
                            "on chips that lack it; use qfloat",
                            info.name));
  const int vectors = info.operand[0].kind == isa::OperandKind::kVecPair ? 2 : 1;
  std::memset(&thread.At<uint8_t>(step[0]), kPoisonByte, vectors * kVectorBytes);
}

}  // namespace

void DefineFloats(Table& table) {
  DefineSums<Halves, Qf, Qf>(table, V6_vadd_qf16, V6_vsub_qf16);
  DefineSums<Halves, Qf, Ieee>(table, V6_vadd_qf16_mix, V6_vsub_qf16_mix);
  DefineSums<Halves, Ieee, Ieee>(table, V6_vadd_hf, V6_vsub_hf);
  DefineSums<Words, Qf, Qf>(table, V6_vadd_qf32, V6_vsub_qf32);
  DefineSums<Words, Qf, Ieee>(table, V6_vadd_qf32_mix, V6_vsub_qf32_mix);
  DefineSums<Words, Ieee, Ieee>(table, V6_vadd_sf, V6_vsub_sf);

  DefineSliced(table, V6_vmpy_qf16, kMultiply<Halves, Qf, Qf>);
  DefineSliced(table, V6_vmpy_qf16_mix_hf, kMultiply<Halves, Qf, Ieee>);
  DefineSliced(table, V6_vmpy_qf16_hf, kMultiply<Halves, Ieee, Ieee>);
  DefineSliced(table, V6_vmpy_qf32, kMultiply<Words, Qf, Qf>);
  DefineSliced(table, V6_vmpy_qf32_sf, kMultiply<Words, Ieee, Ieee>);
  table.SetVectorised({V6_vmpy_qf32_qf16}, kMultiplyWide<Qf, Qf>);
  table.SetVectorised({V6_vmpy_qf32_mix_hf}, kMultiplyWide<Qf, Ieee>);
  table.SetVectorised({V6_vmpy_qf32_hf}, kMultiplyWide<Ieee, Ieee>);

  DefineConversions<Halves>(table, V6_vconv_hf_qf16, V6_vconv_h_hf, V6_vconv_hf_h);
  DefineConversions<Words>(table, V6_vconv_sf_qf32, V6_vconv_w_sf, V6_vconv_sf_w);
  table.SetVectorised({V6_vconv_hf_qf32}, kNarrow);

  DefineOrder<H>(table, V6_vmin_hf, V6_vmax_hf);
  DefineOrder<W>(table, V6_vmin_sf, V6_vmax_sf);

  for (const isa::OpInfo& info : isa::AllOps()) {
    if (info.Is(isa::kIeeeHvx)) table.Set({info.op}, RefuseIeee);
  }
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
