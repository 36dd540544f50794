// Turns functions of lanes into handlers. An instruction is a lambda whose parameters are its
// sources in the order of its syntax, each of the type that it wants to see:
//
//   table.Define({V6_vaslw}, [](W u, uint32_t t) { return u << (t & 31); });
#pragma once

#include <array>
#include <initializer_list>

#include "emulator/core/thread.h"
#include "emulator/hvx/handlers.h"
#include "emulator/hvx/lanes.h"

HK_BEGIN_INLINE
namespace hexkiln::emulator::hvx {

// A uint32_t is a scalar register or an immediate. Anything else is the bytes of a register.
template <class T>
T Read(Thread& thread, Operand operand) {
  if constexpr (std::is_same_v<T, uint32_t>) return thread.Word(operand);
  T value;
  __builtin_memcpy(&value, &thread.At<uint8_t>(operand), sizeof(T));
  return value;
}

template <class T>
void Write(Thread& thread, Operand operand, T value) {
  __builtin_memcpy(&thread.At<uint8_t>(operand), &value, sizeof(T));
}

// Calls a lambda with the operands from kFirst on.
template <int kFirst, class F, class R, class... Sources>
R CallWith(R (F::* /*signature*/)(Sources...) const, Thread& thread, const Step& step) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return F{}(Read<Sources>(thread, step[kFirst + kIndex])...);
  }(std::make_integer_sequence<int, sizeof...(Sources)>{});
}

template <int kFirst, class F>
auto Evaluate(Thread& thread, const Step& step) {
  return CallWith<kFirst>(&F::operator(), thread, step);
}

inline constexpr auto kSum = [](auto x, auto result) { return x + result; };
inline constexpr auto kOr = [](auto x, auto result) { return x | result; };

using enum isa::Op;

class Table {
 public:
  using Ops = std::initializer_list<isa::Op>;

  explicit Table(Simd simd) : simd_(simd) {}

  Handler Find(isa::Op op) const { return handlers_[static_cast<int>(op)]; }

  // For what gains nothing from wider SIMD.
  void Set(Ops ops, Handler handler) {
    for (const isa::Op op : ops) handlers_[static_cast<int>(op)] = handler;
  }

  // A lambda of (Thread&, const Step&), compiled for each kind of host.
  template <class Body>
  void SetVectorised(Ops ops, Body /*body*/) {
#ifdef __x86_64__
    if (simd_ == Simd::kAvx2) return Set(ops, RunWithAvx2<Body>);
#endif
    Set(ops, Run<Body>);
  }

  // Vd = f(sources).
  template <class F>
  void Define(Ops ops, F /*f*/) {
    SetVectorised(ops, [](Thread& t, const Step& s) { Write(t, s[0], Evaluate<1, F>(t, s)); });
  }

  // Vx = f(Vx, sources).
  template <class F>
  void Update(Ops ops, F /*f*/) {
    SetVectorised(ops, [](Thread& t, const Step& s) { Write(t, s[0], Evaluate<0, F>(t, s)); });
  }

  // Vx = combine(Vx, f(sources)).
  template <class F, class Combine>
  void Accumulate(Ops ops, F /*f*/, Combine /*combine*/) {
    SetVectorised(ops, [](Thread& t, const Step& s) {
      auto result = Evaluate<1, F>(t, s);
      Write(t, s[0], Combine{}(Read<decltype(result)>(t, s[0]), result));
    });
  }

  // Vd = f(sources), and Vx += f(sources).
  template <class F>
  void DefineWithSum(isa::Op op, isa::Op accumulating, F f) {
    Define({op}, f);
    Accumulate({accumulating}, f, kSum);
  }

 private:
  template <class Body>
  static void Run(Thread& thread, const Step& step) {
    Body{}(thread, step);
  }

#ifdef __x86_64__
  template <class Body>
  [[gnu::target("avx2")]] static void RunWithAvx2(Thread& thread, const Step& step) {
    Body{}(thread, step);
  }
#endif

  [[maybe_unused]] Simd simd_;
  std::array<Handler, isa::kOpCount> handlers_{};
};

// One per file.
void DefineAlu(Table& table);
void DefineFloats(Table& table);
void DefineGatherAndScatter(Table& table);
void DefineHistograms(Table& table);
void DefineLoadsAndStores(Table& table);
void DefineMultiplies(Table& table);
void DefinePermutes(Table& table);
void DefinePredicates(Table& table);
void DefineShifts(Table& table);

}  // namespace hexkiln::emulator::hvx
HK_END_INLINE
