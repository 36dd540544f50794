// The HMX forms that are emulated: those that a public project has run on a chip, with their
// nearest relatives. Convolution taps, fp8 and weights of other widths are left out.
#include "emulator/hmx/instructions.h"

#include <algorithm>

#include "emulator/core/machine.h"
#include "emulator/hmx/unit.h"
#include "isa/registers.h"

namespace hexkiln::emulator::hmx {
namespace {

using enum ByteLayout;
using enum Element;
using enum Reach;
using enum Sums;

// What a read-out does. The first two are also the bits of Rs in `cvt = acc(Rs)`.
enum Mode : uint32_t {
  kRetain = 1 << 0,
  kUnclamped = 1 << 1,  // halves may be negative, and integers wrap
  kFinite = 1 << 6,     // halves overflow to 65504
};
constexpr int kBankShift = 12;
constexpr uint32_t kBankBits = 3 << kBankShift;

// Makes HMX treat exponent 31 as IEEE 754 does.
constexpr uint32_t kUsrIeeeBit = 1 << 20;

enum class Output { kHalves, kBytes, kHalfwords };

Unit& UnitOf(Thread& t) { return t.machine().Part<Unit>(); }

Conversion MakeConversion(Output output, uint32_t mode, bool sticky) {
  const bool clamp = (mode & kUnclamped) == 0;
  const float highest = (mode & kFinite) != 0 ? kMaxHalf : kLargestHalf;
  return {
      .sums = output == Output::kHalves ? kFloats : kIntegers,
      .retain = (mode & kRetain) != 0,
      .bank = static_cast<int>((mode & kBankBits) >> kBankShift),
      .range = {clamp ? 0 : -highest, highest},
      .integers = {.halfwords = output == Output::kHalfwords, .saturate = clamp, .sticky = sticky},
  };
}

void ConvertAs(Thread& t, Output output, uint32_t mode, bool sticky) {
  if (output == Output::kHalves && (t.registers.c[isa::control::kUsr] & kUsrIeeeBit) != 0) {
    t.Fault("unimplemented", "HMX with infinities and NaNs (USR bit 20) is not emulated");
  }
  UnitOf(t).Convert(t, MakeConversion(output, mode, sticky));
}

template <Element kElement, Reach kReach, ByteLayout kLayout = kInterleaved>
void Activation(Thread& t, const Step& step) {
  UnitOf(t).LatchActivation({kElement, kReach, kLayout}, {t.Word(step[0]), t.Word(step[1])});
}

template <Element kElement, int kOutputColumns>
void Weight(Thread& t, const Step& step) {
  UnitOf(t).Accumulate(t, {kElement, kOutputColumns > kColumns},
                       {t.Word(step[0]), t.Word(step[1])});
}

template <Sums kSums>
void Clear(Thread& t, const Step&) {
  UnitOf(t).Clear(t, kSums);
}

void Swap(Thread& t, const Step&) { UnitOf(t).Swap(t); }

template <uint32_t kBytes>
void LoadBias(Thread& t, const Step& step) {
  UnitOf(t).LoadBias(t, t.Word(step[0]), kBytes);
}

template <uint32_t kBytes>
void StoreBias(Thread& t, const Step& step) {
  UnitOf(t).StoreBias(t, t.Word(step[0]), kBytes);
}

template <Output kOutput>
void Convert(Thread& t, const Step& step) {
  const uint32_t mode = t.Word(step[0]);
  if (const uint32_t others = mode & ~(kRetain | kUnclamped | kFinite | kBankBits); others != 0) {
    t.Fault("unimplemented",
            fmt::format("the conversion's control bits {:#x} are not emulated", others));
  }
  ConvertAs(t, kOutput, mode, /*sticky=*/true);
}

// Rt says how to split a tile that is stored at an offset; a whole tile does not depend on it.
template <ByteLayout kLayout>
void Store(Thread& t, const Step& step) {
  UnitOf(t).Store(t, t.Word(step[0]), kLayout);
}

template <Output kOutput, uint32_t kMode, ByteLayout kLayout = kInterleaved>
void ConvertAndStore(Thread& t, const Step& step) {
  ConvertAs(t, kOutput, kMode, /*sticky=*/false);
  Store<kLayout>(t, step);
}

struct Form {
  std::string_view syntax;
  Handler handler;
};

using enum Output;

// clang-format off
constexpr Form kForms[] = {
    {"activation.hf = mxmem(Rs,Rt)",           Activation<kHalf, kOneTile>},
    {"activation.hf = mxmem(Rs,Rt):deep",      Activation<kHalf, kDeep>},
    {"activation.hf = mxmem(Rs,Rt):single",    Activation<kHalf, kSingle>},
    {"activation.ub = mxmem(Rs,Rt)",           Activation<kByte, kOneTile>},
    {"activation.ub = mxmem(Rs,Rt):deep",      Activation<kByte, kDeep>},
    {"activation.ub = mxmem(Rs,Rt):single",    Activation<kByte, kSingle>},
    {"activation.ub = mxmem(Rs,Rt):cm",        Activation<kByte, kOneTile, kChannelMajor>},
    {"activation.ub = mxmem(Rs,Rt):deep:cm",   Activation<kByte, kDeep, kChannelMajor>},
    {"activation.ub = mxmem(Rs,Rt):single:cm", Activation<kByte, kSingle, kChannelMajor>},

    {"weight.hf = mxmem(Rs,Rt)",      Weight<kHalf, 32>},
    {"weight.hf = mxmem(Rs,Rt):deep", Weight<kHalf, 64>},
    {"weight.b = mxmem(Rs,Rt)",       Weight<kByte, 32>},
    {"weight.b = mxmem(Rs,Rt):deep",  Weight<kByte, 64>},
    {"weight.n = mxmem(Rs,Rt)",       Weight<kNibble, 32>},
    {"weight.n = mxmem(Rs,Rt):deep",  Weight<kNibble, 64>},

    {"mxclracc",          Clear<kIntegers>},
    {"mxclracc.hf",       Clear<kFloats>},
    {"mxswapacc",         Swap},
    {"mxswapacc.hf",      Swap},
    {"bias = mxmem(Rs)",  LoadBias<128>},
    {"bias = mxmem2(Rs)", LoadBias<256>},
    {"mxmem(Rs) = bias",  StoreBias<128>},
    {"mxmem2(Rs) = bias", StoreBias<256>},

    {"cvt.hf = acc(Rs)",      Convert<kHalves>},
    {"cvt.ub = acc(Rs)",      Convert<kBytes>},
    {"cvt.uh = acc(Rs):2x1",  Convert<kHalfwords>},
    {"mxmem(Rs,Rt) = cvt",    Store<kInterleaved>},
    {"mxmem(Rs,Rt):cm = cvt", Store<kChannelMajor>},

    {"mxmem(Rs,Rt):after.hf = acc",                ConvertAndStore<kHalves, kUnclamped>},
    {"mxmem(Rs,Rt):after:retain.hf = acc",         ConvertAndStore<kHalves, kRetain | kUnclamped>},
    {"mxmem(Rs,Rt):after:pos.hf = acc",            ConvertAndStore<kHalves, 0>},
    {"mxmem(Rs,Rt):after:retain:pos.hf = acc",     ConvertAndStore<kHalves, kRetain>},
    {"mxmem(Rs,Rt):after.ub = acc",                ConvertAndStore<kBytes, kUnclamped>},
    {"mxmem(Rs,Rt):after:retain.ub = acc",         ConvertAndStore<kBytes, kRetain | kUnclamped>},
    {"mxmem(Rs,Rt):after:sat.ub = acc",            ConvertAndStore<kBytes, 0>},
    {"mxmem(Rs,Rt):after:retain:sat.ub = acc",     ConvertAndStore<kBytes, kRetain>},
    {"mxmem(Rs,Rt):after:cm.ub = acc",             ConvertAndStore<kBytes, kUnclamped, kChannelMajor>},
    {"mxmem(Rs,Rt):after:retain:cm.ub = acc",      ConvertAndStore<kBytes, kRetain | kUnclamped, kChannelMajor>},
    {"mxmem(Rs,Rt):after:cm:sat.ub = acc",         ConvertAndStore<kBytes, 0, kChannelMajor>},
    {"mxmem(Rs,Rt):after:retain:cm:sat.ub = acc",  ConvertAndStore<kBytes, kRetain, kChannelMajor>},
    {"mxmem(Rs,Rt):after.uh = acc:2x1",            ConvertAndStore<kHalfwords, kUnclamped>},
    {"mxmem(Rs,Rt):after:retain.uh = acc:2x1",     ConvertAndStore<kHalfwords, kRetain | kUnclamped>},
    {"mxmem(Rs,Rt):after:sat.uh = acc:2x1",        ConvertAndStore<kHalfwords, 0>},
    {"mxmem(Rs,Rt):after:retain:sat.uh = acc:2x1", ConvertAndStore<kHalfwords, kRetain>},
};
// clang-format on

}  // namespace

Handler FindHandler(isa::Op op) {
  const auto* form = std::ranges::find(kForms, isa::Info(op).syntax, &Form::syntax);
  return form == std::end(kForms) ? nullptr : form->handler;
}

}  // namespace hexkiln::emulator::hmx
