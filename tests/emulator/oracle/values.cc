#include "emulator/oracle/values.h"

#include <cstring>

namespace hexkiln::test {
namespace {

constexpr size_t kStretch = 8;
constexpr size_t kPoolSize = 1 << 16;

// Rounding mode, loop configuration and the sticky flags; no floating-point trap is enabled.
constexpr uint32_t kUsrModes = 0x00C0'0300;
constexpr uint32_t kUsrFlags = 0x0000'003F;

uint64_t Random64(Random& random) {
  const uint64_t high = random();
  return high << 32 | random();
}

uint64_t IntegerEdge(int bits, Random& random) {
  const uint64_t sign = uint64_t{1} << (bits - 1);
  const uint64_t power = uint64_t{1} << random() % bits;
  const uint64_t edges[] = {0,         1,        ~uint64_t{0},    sign,
                            sign,      sign - 1, sign + 1,        power,
                            power - 1, -power,   Random64(random)};
  return edges[random() % std::size(edges)];
}

uint64_t FloatEdge(int bits, Random& random) {
  const int fraction_bits = bits == 32 ? 23 : 52;
  const uint64_t top = bits == 32 ? 0xFF : 0x7FF;
  const uint64_t one = top / 2;
  // Integers of 32 and 64 bits end at 2^32 and 2^64, and single precision at 2^128 and 2^-149.
  const uint64_t exponents[] = {0,
                                0,
                                1,
                                top,
                                top,
                                top - 1,
                                one,
                                one - 1,
                                one + 30 + random() % 4,
                                one + 62 + random() % 4,
                                one + random() % 54,
                                one - random() % 26,
                                random() % 32,
                                top - random() % 32,
                                one + 126 + random() % 3,
                                one - 124 - random() % 28,
                                random()};
  const uint64_t exponent = exponents[random() % std::size(exponents)] & top;
  const uint64_t fraction = random() % 3 == 0 ? Random64(random) << random() % fraction_bits
                                              : IntegerEdge(fraction_bits, random);
  return (uint64_t{random() % 2} << (bits - 1)) | exponent << fraction_bits |
         (fraction & ((uint64_t{1} << fraction_bits) - 1));
}

uint64_t ShiftCount(int /*bits*/, Random& random) { return int64_t{-70} + random() % 141; }
uint64_t Uniform(int /*bits*/, Random& random) { return Random64(random); }

struct Kind {
  uint64_t (*lane)(int bits, Random&);
  int bits;
};

constexpr Kind kKinds[] = {
    {Uniform, 64},     {Uniform, 64},   {IntegerEdge, 8}, {IntegerEdge, 16}, {IntegerEdge, 32},
    {IntegerEdge, 64}, {FloatEdge, 32}, {FloatEdge, 64},  {ShiftCount, 32},  {ShiftCount, 16}};

}  // namespace

Values::Values(Random& random) : random_(random), pool_(kPoolSize) {
  for (size_t i = 0; i < kPoolSize; ++i) {
    const Kind& kind = kKinds[i / kStretch % std::size(kKinds)];
    for (int at = 0; at < 64; at += kind.bits) {
      pool_[i] |= (kind.lane(kind.bits, random) & ~uint64_t{0} >> (64 - kind.bits)) << at;
    }
  }
}

void Values::Fill(void* destination, size_t bytes) {
  std::memcpy(destination, &pool_[random_() % (kPoolSize - bytes / 8)], bytes);
}

State Values::RandomState(uint32_t bytes) {
  State state{};
  // Registers of one kind meet when they are drawn together, and of different kinds when apart.
  const size_t together = random_() % 2 == 0 ? 2 : 16;
  for (size_t i = 0; i < state.r.size(); i += together) Fill(&state.r[i], 4 * together);
  Fill(state.c.data(), sizeof state.c);
  state.c[isa::control::kPredicates] = random_();
  state.c[isa::control::kUsr] = random_() & (kUsrModes | (random_() % 4 == 0 ? kUsrFlags : 0));
  Fill(state.memory.data(), bytes - offsetof(State, memory) > sizeof state.memory
                                ? sizeof state.memory
                                : bytes - offsetof(State, memory));
  if (bytes < sizeof state) return state;
  // Vectors an equal distance into a stretch put lanes of one kind side by side.
  if (random_() % 2 == 0) {
    const size_t round = kStretch * std::size(kKinds);
    const size_t first = random_() % round;
    for (VectorBytes& vector : state.v) {
      std::memcpy(&vector, &pool_[first + random_() % (kPoolSize / round - 2) * round],
                  kVectorBytes);
    }
  } else {
    Fill(state.v.data(), sizeof state.v);
  }
  for (VectorBytes& predicate : state.q) {
    for (size_t i = 0; i < kVectorBytes; i += 8) {
      const uint64_t bits = Random64(random_) & 0x0101'0101'0101'0101;
      std::memcpy(&predicate[i], &bits, 8);
    }
  }
  return state;
}

}  // namespace hexkiln::test
