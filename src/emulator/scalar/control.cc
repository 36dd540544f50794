// Loads and stores, branches, loops, frames, caches and the system.
#include "emulator/core/machine.h"
#include "emulator/scalar/lower.h"
#include "emulator/scalar/row.h"

namespace hexkiln::emulator {
namespace scalar {
namespace {

using namespace isa::control;

constexpr double kUtimerTicksPerNs = 0.0192;
constexpr u32 kZeroedLineBytes = 32;  // dczeroa
// USR.LPCFG: how many more rounds of loop 0 until p3 is set.
constexpr int kLoopConfigShift = 8;
constexpr u32 kLoopConfigMask = 3 << kLoopConfigShift;

void Jump(Thread& t, u32 target) {
  if (!std::exchange(t.branched, true)) t.next_pc = target;
}

void SetLoopConfig(Thread& t, u32 rounds) {
  u32& usr = t.registers.c[kUsr];
  usr = (usr & ~kLoopConfigMask) | rounds << kLoopConfigShift;
}

template <u32 kRounds>
constexpr auto kPipelinedLoop = [](Thread& t, u32& sa, u32& lc, u32& p3, u32 start, u32 count) {
  sa = start;
  lc = count;
  p3 = 0;
  SetLoopConfig(t, kRounds);
};

// Always the last of its block, so it calls no next step.
template <bool kLoop0, bool kLoop1>
void EndLoop(Thread& t, const Step&) {
  auto& c = t.registers.c;
  if (kLoop0 && (c[kUsr] & kLoopConfigMask) != 0) [[unlikely]] {
    c[kUsr] -= 1 << kLoopConfigShift;
    if ((c[kUsr] & kLoopConfigMask) == 0) t.registers.p[3] = 0xff;
  }
  if (kLoop0 && c[kLc0] > 1) {
    --c[kLc0];
    t.next_pc = c[kSa0];
  } else if (kLoop1 && c[kLc1] > 1) {
    --c[kLc1];
    t.next_pc = c[kSa1];
  }
}

// The saved return address is scrambled with FRAMEKEY.
u64 Scramble(const Thread& t, u64 frame) { return frame ^ Combine(t.registers.c[kFrameKey], 0); }

u32 AllocateFrame(Thread& t, u32& fp, u32 sp, u32 bytes, u64 frame) {
  const u32 new_sp = sp - 8 - bytes;
  t.CheckStack(sp, new_sp);
  if (const u32 limit = t.registers.c[kFrameLimit]; new_sp < limit) {
    t.Fault("stack-overflow",
            fmt::format("this frame ends {} bytes below FRAMELIMIT", limit - new_sp));
  }
  t.Store(sp - 8, 8, Scramble(t, frame));
  fp = sp - 8;
  return new_sp;
}

u64 FreeFrame(Thread& t, u32& sp, u32 fp) {
  sp = fp + 8;
  return Scramble(t, t.Load(fp, 8));
}

// Steps a pointer within the ring that a modifier register describes, and gives its old value.
u32 StepCircular(u32& pointer, u32 step, u32 modifier, u32 start) {
  const u32 length = modifier & 0x1'ffff;
  const u32 log_size = modifier >> 24 & 0xf;
  u32 end = start + length;
  if (log_size != 0 || length < 4) {  // the older form: a ring that is aligned to its size
    start = pointer & ~((4u << log_size) - 1);
    end = start | length;
  }
  const u32 next = pointer + step;
  return std::exchange(pointer, next >= end ? next - length : next < start ? next + length : next);
}

// The signed 11 bits of a modifier register's I field.
u32 Increment(u32 modifier) {
  return (static_cast<i32>(modifier) >> 21 & ~0x7f) | (modifier >> 17 & 0x7f);
}

u32 ReverseLowHalf(u32 address) {
  return (address & 0xffff'0000) | __builtin_bitreverse16(static_cast<u16>(address));
}

u32 ReadCounter(Thread& t, u32 control) {
  t.NoteEffect();
  u64 value = t.now;
  if (control / 2 == kPktCountLo / 2) value = t.packets;
  if (control / 2 == kUtimerLo / 2) {
    value = static_cast<u64>(t.machine().clock().Nanoseconds(t.now) * kUtimerTicksPerNs);
  }
  return value >> control % 2 * 32;
}

void Drain(Thread& t) {
  if (t.hmx.now > 0) t.Await(t.hmx, t.hmx.now);
  t.now += t.machine().timing().core.fence_cycles;
  t.Fence();
}

void FetchBox(Thread& t, u32 address, u32 stride, u32 width, u32 height) {
  // More than L2 holds would only push itself out.
  height = std::min(height, t.machine().timing().memory.l2_bytes / std::max(width, kLineBytes));
  for (u32 row = 0; row < height; ++row) t.Prefetch(address + row * stride, width);
}

void Trap(Thread& t, u32 number) {
  if (!t.machine().on_trap)
    t.Fault("trap", "a program may reach the system only through its imports");
  t.NoteEffect();
  t.machine().on_trap(t, number);
}

template <class T>
constexpr auto kLoad =
    [](Thread& t, u32 base, u32 offset) { return Lane<T>(t.Load(base + offset, sizeof(T)), 0); };
template <class Byte, int kCount>
constexpr auto kLoadWidening = [](Thread& t, u32 base, u32 offset) {
  const u64 bytes = t.Load(base + offset, kCount);
  return Build<u16>([&](int i) { return Lane<Byte>(bytes, i); });
};
template <int kBytes>
constexpr auto kLoadFifo = [](Thread& t, u64 fifo, u32 base, u32 offset) {
  return fifo >> 8 * kBytes | t.Load(base + offset, kBytes) << (64 - 8 * kBytes);
};
template <int kBytes, class Value = u32>
constexpr auto kStore =
    [](Thread& t, u32 base, u32 offset, Value value) { t.Store(base + offset, kBytes, value); };
template <class T>
constexpr auto kStoreRelease = [](Thread& t, u32 base, u32 offset, T value) {
  t.Fence();
  t.Store(base + offset, sizeof(T), value);
};
template <class T>
constexpr auto kStoreConditional = [](Thread& t, u32 address, u32& stored, T value) {
  stored = t.StoreConditional(address, sizeof(T), value) ? 0xff : 0;
};
template <int kBytes, auto kChange>
constexpr auto kModify = [](Thread& t, u32 base, u32 offset, u32 value) {
  t.Store(base + offset, kBytes, kChange(t.Load(base + offset, kBytes), value));
};
template <Maintenance kWhat>
constexpr auto kMaintain =
    [](Thread& t, u32 address) { t.machine().memory().Maintain(t, kWhat, address, 1); };

u32 Add(u32 a, u32 b) { return a + b; }
u32 Sub(u32 a, u32 b) { return a - b; }
u32 And(u32 a, u32 b) { return a & b; }
u32 Or(u32 a, u32 b) { return a | b; }
u32 SetBit(u32 a, u32 bit) { return a | 1u << bit; }
u32 ClearBit(u32 a, u32 bit) { return a & ~(1u << bit); }

constexpr Row kRows[] = {
    // Addresses other than a base and an offset.
    Set<u32>("Rd = Rs+Rt<<#u2", [](u32 s, u32 t, u32 n) { return s + (t << n); }),
    Set<u32>("Rd = Rt<<#u2+#U6", [](u32 t, u32 n, u32 base) { return base + (t << n); }),
    Set<u32>("Rd = Re=#U6", [](u32& e, u32 address) { return e = address; }),
    Set<u32>("Rd = Rx++Mu", [](u32& x, u32 step) { return std::exchange(x, x + step); }),
    Set<u32>("Rd = Rx++Mu:brev",
             [](u32& x, u32 step) { return ReverseLowHalf(std::exchange(x, x + step)); }),
    Set<u32>("Rd = Rx++#s4:circ(Mu)",
             [](u32& x, u32 step, u32 m, u32 cs) { return StepCircular(x, step, m, cs); }),
    Set<u32>("Rd = Rx++I:circ(Mu)",
             [](u32& x, u32 m, u32 cs, u32 bytes) {
               return StepCircular(x, Increment(m) * bytes, m, cs);
             }),

    // Loads.
    Set<u32>("Rd = memb(Rs+Rt)", kLoad<i8>),
    Set<u32>("Rd = memub(Rs+Rt)", kLoad<u8>),
    Set<u32>("Rd = memh(Rs+Rt)", kLoad<i16>),
    Set<u32>("Rd = memuh(Rs+Rt)", kLoad<u16>),
    Set<u32>("Rd = memw[_aq](Rs+Rt)", kLoad<u32>),
    Set<u64>("Rdd = memd[_aq](Rs+Rt)", kLoad<u64>),
    Set<u32>("Rd = membh(Rs+Rt)", kLoadWidening<i8, 2>),
    Set<u32>("Rd = memubh(Rs+Rt)", kLoadWidening<u8, 2>),
    Set<u64>("Rdd = membh(Rs+Rt)", kLoadWidening<i8, 4>),
    Set<u64>("Rdd = memubh(Rs+Rt)", kLoadWidening<u8, 4>),
    Set<u64>("Ryy = memb_fifo(Rs+Rt)", kLoadFifo<1>),
    Set<u64>("Ryy = memh_fifo(Rs+Rt)", kLoadFifo<2>),
    Set<u32>("Rd = memw_locked(Rs)", [](Thread& t, u32 s) { return t.LoadLocked(s, 4); }),
    Set<u64>("Rdd = memd_locked(Rs)", [](Thread& t, u32 s) { return t.LoadLocked(s, 8); }),

    // Stores.
    Do("memb(Rs+Ru) = Rt", kStore<1>),
    Do("memh(Rs+Ru) = Rt", kStore<2>),
    Do("memh(Rs+Ru) = Rt.h", kStore<2, u16>),
    Do("memw(Rs+Ru) = Rt", kStore<4>),
    Do("memd(Rs+Ru) = Rtt", kStore<8, u64>),
    Do("memw_rl(Rs+Ru)[:at][:st] = Rt", kStoreRelease<u32>),
    Do("memd_rl(Rs+Ru)[:at][:st] = Rtt", kStoreRelease<u64>),
    Do("memw_locked(Rs,Pd) = Rt", kStoreConditional<u32>),
    Do("memd_locked(Rs,Pd) = Rtt", kStoreConditional<u64>),
    Do("memb(Rs+Ru) += Rt", kModify<1, Add>),
    Do("memb(Rs+Ru) -= Rt", kModify<1, Sub>),
    Do("memb(Rs+Ru) &= Rt", kModify<1, And>),
    Do("memb(Rs+Ru) |= Rt", kModify<1, Or>),
    Do("memb(Rs+Ru) = setbit(Rt)", kModify<1, SetBit>),
    Do("memb(Rs+Ru) = clrbit(Rt)", kModify<1, ClearBit>),
    Do("memh(Rs+Ru) += Rt", kModify<2, Add>),
    Do("memh(Rs+Ru) -= Rt", kModify<2, Sub>),
    Do("memh(Rs+Ru) &= Rt", kModify<2, And>),
    Do("memh(Rs+Ru) |= Rt", kModify<2, Or>),
    Do("memh(Rs+Ru) = setbit(Rt)", kModify<2, SetBit>),
    Do("memh(Rs+Ru) = clrbit(Rt)", kModify<2, ClearBit>),
    Do("memw(Rs+Ru) += Rt", kModify<4, Add>),
    Do("memw(Rs+Ru) -= Rt", kModify<4, Sub>),
    Do("memw(Rs+Ru) &= Rt", kModify<4, And>),
    Do("memw(Rs+Ru) |= Rt", kModify<4, Or>),
    Do("memw(Rs+Ru) = setbit(Rt)", kModify<4, SetBit>),
    Do("memw(Rs+Ru) = clrbit(Rt)", kModify<4, ClearBit>),

    // Branches, loops and frames.
    Do("jump Rs", [](Thread& t, u32 target) { Jump(t, target); }),
    Do("r31 = call Rs",
       [](Thread& t, u32& lr, u32 target) {
         Jump(t, target);
         lr = t.fall_through;  // even if an earlier jump of the packet wins, as in QEMU
       }),
    Do("c0,c1 = loop0(Rt,Rs)",
       [](Thread& t, u32& sa, u32& lc, u32 start, u32 count) {
         sa = start;
         lc = count;
         SetLoopConfig(t, 0);
       }),
    Do("c2,c3 = loop1(Rt,Rs)",
       [](u32& sa, u32& lc, u32 start, u32 count) {
         sa = start;
         lc = count;
       }),
    Do("c0,c1,p3 = sp1loop0(Rt,Rs)", kPipelinedLoop<1>),
    Do("c0,c1,p3 = sp2loop0(Rt,Rs)", kPipelinedLoop<2>),
    Do("c0,c1,p3 = sp3loop0(Rt,Rs)", kPipelinedLoop<3>),
    Set<u32>("r29 = move_stack(r29,#s16)",
             [](Thread& t, u32 sp, u32 bytes) {
               t.CheckStack(sp, sp + bytes);
               return sp + bytes;
             }),
    Set<u32>("r29,r30 = allocframe(r29,#u11,r31:30)",
             [](Thread& t, u32& fp, u32 sp, u32 bytes, u64 frame) {
               return AllocateFrame(t, fp, sp, bytes, frame);
             }),
    Set<u64>("Rdd,r29 = deallocframe(Rs):raw",
             [](Thread& t, u32& sp, u32 fp) { return FreeFrame(t, sp, fp); }),
    Set<u64>("Rdd,r29 = dealloc_return(Rs):raw",
             [](Thread& t, u32& sp, u32 fp) {
               const u64 frame = FreeFrame(t, sp, fp);
               Jump(t, frame >> 32);
               return frame;
             }),

    // Control registers that are not plain words.
    Set<u32>("Rd = predicates(p3,p2,p1,p0)",
             [](u32 a, u32 b, u32 c, u32 d) { return a << 24 | b << 16 | c << 8 | d; }),
    Set<u32>("Rd = counter(#u5)", [](Thread& t, u32 control) { return ReadCounter(t, control); }),

    // Ordering and caches.
    Do("syncht", [](Thread& t) { Drain(t); }),
    Do("barrier", [](Thread& t) { Drain(t); }),
    Do("release(Rs)[:at][:st]", [](Thread& t) { t.Fence(); }),
    Do("dccleana(Rs)", kMaintain<Maintenance::kClean>),
    Do("dcinva(Rs)", kMaintain<Maintenance::kInvalidate>),
    Do("dccleaninva(Rs)", kMaintain<Maintenance::kCleanAndInvalidate>),
    Do("dczeroa(Rs)",
       [](Thread& t, u32 s) {
         for (u32 i = 0; i < kZeroedLineBytes; i += 8) t.Store(s - s % kZeroedLineBytes + i, 8, 0);
       }),
    Do("dcfetch(Rs+#u11)", [](Thread& t, u32 s, u32 offset) { t.Prefetch(s + offset, 1); }),
    Do("l2fetch(Rs,Rt)",
       [](Thread& t, u32 s, u32 box) {
         FetchBox(t, s, box >> 16, Lane<u8>(box, 1), Lane<u8>(box, 0));
       }),
    Do("l2fetch(Rs,Rtt)",
       [](Thread& t, u32 s, u64 box) {
         FetchBox(t, s, Lane<u16>(box, 2), Lane<u16>(box, 1), Lane<u16>(box, 0));
       }),
    Do("icinva(Rs)", [](Thread& t) { t.machine().memory().ForgetCode(); }),
    Do("isync", [](Thread& t) { t.EndTurn(); }),

    // The system.
    Do("pause(#u10)", [](Thread& t, u32 cycles) { t.Pause(cycles); }),
    Do("trap0(#u8)", [](Thread& t, u32 number) { Trap(t, number); }),
    Do("trap1(Rx,#u8)", [](Thread& t) { t.Fault("trap", "trap1 is for the system alone"); }),
    Do("brkpt", [](Thread& t) { t.Fault("trap", "a breakpoint"); }),
    Do("unpause", [] {}),
    Do("hintjr(Rs)", [] {}),
    Do("trace(Rs)", [] {}),
};

}  // namespace

std::span<const Row> ControlRows() { return kRows; }

}  // namespace scalar

Handler LoopEnd(bool loop0, bool loop1) {
  return !loop1   ? &scalar::EndLoop<true, false>
         : !loop0 ? &scalar::EndLoop<false, true>
                  : &scalar::EndLoop<true, true>;
}

}  // namespace hexkiln::emulator
