// Loads and stores. The core has dealt with .cur, .tmp, .new and `if (Pv)`, and :nt is only a hint.
#include "emulator/core/machine.h"
#include "emulator/hvx/table.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {
namespace {

using isa::Addressing;

// The address from the base at operand `first` and what follows it. Advances the base if it should.
template <Addressing kMode>
uint32_t TakeAddress(Thread& thread, const Step& step, int first) {
  const uint32_t base = thread.Word(step[first]);
  const uint32_t unit = kMode == Addressing::kPostModifier ? 1 : kVectorBytes;
  const uint32_t moved = base + thread.Word(step[first + 1]) * unit;
  if (kMode == Addressing::kBaseOffset) return moved;
  thread.At<uint32_t>(step[first]) = moved;
  return base;
}

// vmem ignores the low bits of its address.
uint32_t Line(uint32_t address) { return address / kVectorBytes * kVectorBytes; }

UB Load(Thread& thread, uint32_t address) {
  return __builtin_bit_cast(UB, thread.LoadVector(Line(address)));
}

UB LoadUnaligned(Thread& thread, uint32_t address) {
  const UB low = Load(thread, address);
  if (address == Line(address)) return low;
  return BytesFrom({low, Load(thread, address + kVectorBytes)}, address % kVectorBytes);
}

// Another thread may be using the line's other bytes, so they are not claimed.
void StoreMasked(Thread& thread, uint32_t address, Q mask, UB data) {
  const auto bits = __builtin_bit_cast(__uint128_t, __builtin_convertvector(mask < 0, Lanes<bool>));
  if (bits == 0) return;
  Vector& line = thread.StoreVector(Line(address), __builtin_ctzg(bits),
                                    kVectorBytes - 1 - __builtin_clzg(bits));
  line = __builtin_bit_cast(Vector, Select(mask, data, __builtin_bit_cast(UB, line)));
}

void StoreUnaligned(Thread& thread, uint32_t address, const Vector& data) {
  const uint32_t skipped = address % kVectorBytes;
  const auto split = data.bytes.end() - skipped;
  std::copy(data.bytes.begin(), split,
            thread.StoreVector(Line(address), skipped).bytes.begin() + skipped);
  if (skipped == 0) return;
  std::copy(split, data.bytes.end(),
            thread.StoreVector(Line(address) + kVectorBytes, 0, skipped - 1).bytes.begin());
}

void StoreGathered(Thread& thread, uint32_t address) {
  if (!thread.machine().memory().IsVtcm(address)) {
    thread.Fault(
        "gather-outside-vtcm",
        fmt::format("a gather must be stored to VTCM, and {:#010x} is not in it", address));
  }
  StoreMasked(thread, address, __builtin_bit_cast(Q, thread.registers.vtmp_mask),
              __builtin_bit_cast(UB, thread.registers.vtmp));
}

template <Addressing kMode>
void DefineLoad(Table& table, isa::Op op, bool aligned) {
  if (aligned) {
    table.SetVectorised({op}, [](Thread& t, const Step& s) {
      Write(t, s[0], Load(t, TakeAddress<kMode>(t, s, 1)));
    });
  } else {
    table.SetVectorised({op}, [](Thread& t, const Step& s) {
      Write(t, s[0], LoadUnaligned(t, TakeAddress<kMode>(t, s, 1)));
    });
  }
}

template <Addressing kMode>
void DefineStore(Table& table, const isa::OpInfo& info, bool aligned) {
  if (info.memory.data == isa::kNoOperand) {
    // :scatter_release, which stores nothing. Scatters here are complete when their packet is.
    table.Set({info.op}, [](Thread& t, const Step& s) { TakeAddress<kMode>(t, s, 0); });
  } else if (info.operand[0].kind == isa::OperandKind::kVecPred) {
    table.SetVectorised({info.op}, [](Thread& t, const Step& s) {
      const Q mask = Read<Q>(t, s[0]) ^ Q(isa::Info(s.op).Is(isa::kNegated) ? -1 : 0);
      StoreMasked(t, TakeAddress<kMode>(t, s, 1), mask, Read<UB>(t, s[3]));
    });
  } else if (aligned) {
    table.SetVectorised({info.op}, [](Thread& t, const Step& s) {
      const uint32_t address = TakeAddress<kMode>(t, s, 0);
      const Vector& data = t.At<Vector>(s[2]);
      if (&data == &t.registers.vtmp) return StoreGathered(t, address);
      t.StoreVector(Line(address)) = data;
    });
  } else {
    table.Set({info.op}, [](Thread& t, const Step& s) {
      StoreUnaligned(t, TakeAddress<kMode>(t, s, 0), t.At<Vector>(s[2]));
    });
  }
}

template <Addressing kMode>
void DefineAccesses(Table& table) {
  for (const isa::OpInfo& info : isa::AllOps()) {
    if (info.unit != isa::Unit::kHvx || info.memory.addressing != kMode) continue;
    const bool aligned = info.syntax.find("vmemu") == std::string_view::npos;
    if (info.Is(isa::kLoad)) {
      DefineLoad<kMode>(table, info.op, aligned);
    } else {
      DefineStore<kMode>(table, info, aligned);
    }
  }
}

}  // namespace

void DefineLoadsAndStores(Table& table) {
  DefineAccesses<Addressing::kBaseOffset>(table);
  DefineAccesses<Addressing::kPostIncrement>(table);
  DefineAccesses<Addressing::kPostModifier>(table);
}

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
