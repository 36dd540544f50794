// Register numbers, and sets of registers across all register files.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hexkiln::isa {

inline constexpr int kSp = 29;
inline constexpr int kFp = 30;
inline constexpr int kLr = 31;

// What a gather writes and `vmem(Rt+#s4) = vtmp.new` stores. It is in no RegisterSet.
inline constexpr int kVtmp = 32;

// Control registers, by their number in `Rd = Cs`.
namespace control {
inline constexpr int kSa0 = 0;
inline constexpr int kLc0 = 1;
inline constexpr int kSa1 = 2;
inline constexpr int kLc1 = 3;
inline constexpr int kPredicates = 4;
inline constexpr int kM0 = 6;
inline constexpr int kM1 = 7;
inline constexpr int kUsr = 8;
inline constexpr int kPc = 9;
inline constexpr int kUgp = 10;
inline constexpr int kGp = 11;
inline constexpr int kCs0 = 12;
inline constexpr int kCs1 = 13;
inline constexpr int kUpcycleLo = 14;
inline constexpr int kUpcycleHi = 15;
inline constexpr int kFrameLimit = 16;
inline constexpr int kFrameKey = 17;
inline constexpr int kPktCountLo = 18;
inline constexpr int kPktCountHi = 19;
inline constexpr int kUtimerLo = 30;
inline constexpr int kUtimerHi = 31;

// Empty where the number is reserved.
inline constexpr std::array<std::string_view, 32> kNames = {
    "sa0",        "lc0",      "sa1",        "lc1",        "p3:0", "c5",  "m0",        "m1",
    "usr",        "pc",       "ugp",        "gp",         "cs0",  "cs1", "upcyclelo", "upcyclehi",
    "framelimit", "framekey", "pktcountlo", "pktcounthi", "",     "",    "",          "",
    "",           "",         "",           "",           "",     "",    "utimerlo",  "utimerhi"};
}  // namespace control

// A bit per register. The control register p3:0 counts as the four predicates.
struct RegisterSet {
  uint32_t r = 0;
  uint32_t c = 0;
  uint32_t v = 0;
  uint16_t p = 0;
  uint16_t q = 0;

  constexpr bool empty() const { return (r | c | v | p | q) == 0; }
  friend constexpr bool operator==(const RegisterSet&, const RegisterSet&) = default;
  friend constexpr RegisterSet operator|(RegisterSet a, RegisterSet b) {
    return {a.r | b.r, a.c | b.c, a.v | b.v, static_cast<uint16_t>(a.p | b.p),
            static_cast<uint16_t>(a.q | b.q)};
  }
  friend constexpr RegisterSet operator&(RegisterSet a, RegisterSet b) {
    return {a.r & b.r, a.c & b.c, a.v & b.v, static_cast<uint16_t>(a.p & b.p),
            static_cast<uint16_t>(a.q & b.q)};
  }
  constexpr RegisterSet& operator|=(RegisterSet other) { return *this = *this | other; }
};

}  // namespace hexkiln::isa
