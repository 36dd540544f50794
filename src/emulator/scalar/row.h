// How the tables of scalar semantics are written: a row is an instruction's syntax and a lambda.
//
//   Set<u32>("Rd = add(Rs,Rt)", [](u32 s, u32 t) { return s + t; })
//
// A row serves every instruction of its shape, whatever the letters: conditional forms, halves of
// duplexes and compounds, and forms with an immediate in place of a register, unless those have
// a row of their own. [:sat] and the like stand for the forms with and without; Mode tells which.
// The lambda takes the operands from left to right. Set gives the first destination its result;
// other destinations are references; an accumulator's old value follows the destinations.
// Thread& and Mode parameters take no operand. lower.cc has the forms that are made of several
// rows.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <limits>
#include <span>
#include <utility>

#include "emulator/core/chain.h"

namespace hexkiln::emulator::scalar {

using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

struct Row {
  const char* syntax;
  Handler run;
  bool is_timed;
};

std::span<const Row> ArithmeticRows();
std::span<const Row> BitRows();
std::span<const Row> MultiplyRows();
std::span<const Row> FloatRows();
std::span<const Row> ControlRows();

// The optional suffixes that an instruction has. They travel as its last operand.
struct Mode {
  enum Suffix : u32 {
    kScale = 1,
    kRound = 2,
    kConvergent = 4,
    kSaturate = 8,
    kChop = 16,
    kConjugate = 32
  };
  static constexpr int kOperand = isa::kMaxOperands - 1;
  static constexpr u32 kUsrOverflow = 1;

  bool Has(Suffix suffix) const { return (suffixes & suffix) != 0; }

  i64 Scale(i64 value) const { return Has(kScale) ? value * 2 : value; }
  i64 Round(i64 value, i64 half) const { return Has(kRound) ? value + half : value; }
  i64 Conjugate(i64 imaginary) const { return Has(kConjugate) ? -imaginary : imaginary; }
  i64 Halve(i64 value) const {
    return (value + (Has(kRound) || (Has(kConvergent) && (value & 3) == 3))) >> 1;
  }

  // Saturates to T.
  template <class T>
  i64 Sat(i64 value) const {
    const i64 clamped =
        std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    if (clamped != value) usr |= kUsrOverflow;
    return clamped;
  }
  // Saturates if the instruction has :sat, and wraps otherwise.
  template <class T>
  i64 Fit(i64 value) const {
    return Has(kSaturate) ? Sat<T>(value) : static_cast<T>(value);
  }

  u32 suffixes;
  u32& usr;
};

// ---- Registers as short vectors.

template <class T>
constexpr int kLanes = sizeof(u64) / sizeof(T);

template <class T>
i64 Lane(u64 vector, int index) {
  return static_cast<T>(vector >> (8 * sizeof(T) * index));
}

// Lane i is f(i).
template <class T, int kCount = kLanes<T>>
u64 Build(auto f) {
  u64 vector = 0;
  for (int i = 0; i < kCount; ++i) {
    vector |= u64{static_cast<std::make_unsigned_t<T>>(f(i))} << (8 * sizeof(T) * i);
  }
  return vector;
}

template <class T>
u64 Map(u64 a, auto f) {
  return Build<T>([&](int i) { return f(Lane<T>(a, i)); });
}

template <class T>
u64 Zip(u64 a, u64 b, auto f) {
  return Build<T>([&](int i) { return f(Lane<T>(a, i), Lane<T>(b, i)); });
}

i64 Sum(int count, auto f) {
  i64 sum = 0;
  for (int i = 0; i < count; ++i) sum += f(i);
  return sum;
}

inline u64 Combine(u32 high, u32 low) { return u64{high} << 32 | low; }

// ---- From lambdas to handlers.

namespace detail {

template <class T>
constexpr bool kTakesOperand = !std::same_as<T, Thread&> && !std::same_as<T, Mode>;

template <class T>
[[gnu::always_inline]] inline T Fetch(Thread& thread, const Step& step, int index) {
  if constexpr (std::same_as<T, Thread&>) {
    return thread;
  } else if constexpr (std::same_as<T, Mode>) {
    return {step[Mode::kOperand].constant, thread.registers.c[isa::control::kUsr]};
  } else if constexpr (!std::is_reference_v<T> && sizeof(T) == 4) {
    return static_cast<T>(thread.Word(step[index]));
  } else {
    return thread.At<std::remove_reference_t<T>>(step[index]);
  }
}

// Result is void, bool for a predicate, or the type of the destination.
template <class Result, class F, class... Parameters, size_t... kIndex>
constexpr Row RowOf(const char* syntax, std::index_sequence<kIndex...>) {
  constexpr bool kTimed = (std::same_as<Parameters, Thread&> || ...);
  const Handler run = [](Thread& thread, const Step& step) {
    if constexpr (kTimed) CatchUp(thread, step);
    [[maybe_unused]] constexpr auto kOperands = [] {
      int next = std::is_void_v<Result> ? 0 : 1;
      return std::array<int, sizeof...(kIndex)>{(kTakesOperand<Parameters> ? next++ : 0)...};
    }();
    if constexpr (std::is_void_v<Result>) {
      F{}(Fetch<Parameters>(thread, step, kOperands[kIndex])...);
    } else {
      const auto result = F{}(Fetch<Parameters>(thread, step, kOperands[kIndex])...);
      if constexpr (std::same_as<Result, bool>) {
        thread.At<u32>(step[0]) = result ? 0xff : 0;
      } else {
        thread.At<Result>(step[0]) = static_cast<Result>(result);
      }
    }
    RunNext(thread, step);
  };
  return {syntax, run, kTimed};
}

template <class Result, class F, class R, class... Parameters>
constexpr Row RowOf(const char* syntax, R (F::*)(Parameters...) const) {
  return RowOf<Result, F, Parameters...>(syntax, std::index_sequence_for<Parameters...>());
}

}  // namespace detail

template <class Result, class F>
constexpr Row Set(const char* syntax, F) {
  return detail::RowOf<Result>(syntax, &F::operator());
}

// Sets a predicate to all ones or all zeros.
constexpr Row Test(const char* syntax, auto f) { return Set<bool>(syntax, f); }

// Has no result: every operand is a parameter.
constexpr Row Do(const char* syntax, auto f) { return Set<void>(syntax, f); }

}  // namespace hexkiln::emulator::scalar
