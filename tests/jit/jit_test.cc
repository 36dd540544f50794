#include <cstring>
#include <random>

#include "emulator/rig.h"
#include "jit/hmx.h"
#include "jit/hvx.h"
#include "support/results.h"

namespace hexkiln::jit {
namespace {

using isa::Op;
using test::Must;
using test::Rig;

std::vector<uint32_t> Words(const Code& code) {
  std::vector<uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), code.size());
  return words;
}

TEST(Assembler, ResolvesLabelsAsLlvmDoes) {
  Assembler a;
  const Label top = a.NewLabel();
  const Label end = a.NewLabel();
  a.Bind(top);
  a.Emit(PacketOf({{Op::J2_jumpt, {0, end}}}));
  a.Emit(PacketOf({{Op::A2_addi, {1, 1, 100000}, true}}));
  a.Emit(PacketOf({{Op::J2_jump, {top}}}));
  a.Bind(end);
  EXPECT_EQ(Words(Must(a.Finish())),
            test::Assemble("top: if (p0) jump:nt end\n r1 = add(r1,##100000)\n jump top\n end:"));
}

TEST(Assembler, NamesThePacketAndTheRule) {
  const auto second_packet = [](std::initializer_list<isa::Instruction> instructions) {
    Assembler a;
    a.Emit(PacketOf({{Op::A2_nop}}));
    a.Emit(PacketOf(instructions));
    return a.Finish();
  };
  EXPECT_ERROR(second_packet({{Op::V6_vxor, {3, 1, 2}}, {Op::V6_vand, {3, 1, 2}}}),
               "packet 1: v3 is written twice");
  EXPECT_ERROR(second_packet({{Op::V6_vL32b_ai, {0, 1, 8}}}), "packet 1");
  EXPECT_ERROR(second_packet({{Op::L2_loadri_io, {0, 1, 2}}}), "packet 1");
  EXPECT_ERROR(second_packet({{Op::Mx_act_hf_deep, {0, 1}}}), "packet 1");
  EXPECT_ERROR(second_packet({{Op::J2_jump, {7}}}), "label 7 is never bound");
}

TEST(Builder, ReportsItsFirstMistake) {
  const auto build = [](const std::function<void(Builder&)>& write) {
    Builder b;
    write(b);
    return b.Finish();
  };
  EXPECT_ERROR(build([](Builder& b) { b.Compute<Vec>(Op::V6_vand, b.Splat(1), b.Argument()); }),
               "wrong kinds of operand");
  EXPECT_ERROR(
      build([](Builder& b) { b.Repeat(2, [&] { b.Repeat(2, [&] { b.Repeat(2, [] {}); }); }); }),
      "nest at most two deep");
  EXPECT_ERROR(build([](Builder& b) { MultiplyTiles(b.Argument(), b.Argument(), 33); }),
               "1 to 32 tiles");
  EXPECT_ERROR(build([](Builder& b) {
                 const Wide x = Widen(SplatHf(b, 2));
                 ToHf(Wide{x.odd, x.even});
               }),
               "qfloat value cannot be moved");
  EXPECT_ERROR(build([](Builder& b) {
                 const Pointer to = b.PointerArgument();
                 std::vector<Vec> values(33);
                 for (Vec& value : values) value = Load(to, 0);
                 b.Fence();
                 for (const Vec value : values) Store(to, 0, value);
               }),
               "out of vector registers");
}

TEST(Builder, FillsPacketsWithIndependentWork) {
  Builder b;
  const Pointer to = b.PointerArgument();
  const Pointer from = b.PointerArgument();
  constexpr int kVectors = 64;
  for (int i = 0; i < kVectors; ++i) {
    const Vec x = Load(from, i * kVectorBytes);
    Store(to, i * kVectorBytes, ShiftLeftH(x, 1));
  }
  // One load, one shift and one store fit a packet.
  EXPECT_LE(Must(b.Finish()).turns, kVectors + 12);
}

TEST(Builder, TakesMoreConstantsThanThereAreRegisters) {
  Builder b;
  const Pointer to = b.PointerArgument();
  b.Repeat(2, [&] {
    for (int i = 0; i < 40; ++i) Store(to, i * kVectorBytes, b.Splat(100000 + i));
    to.Advance(40 * kVectorBytes);
  });
  Rig rig;
  Must(rig.Run(Words(Must(b.Finish()).code), {Rig::kData}));
  for (int i = 0; i < 80; ++i) {
    EXPECT_EQ(rig.At<uint32_t>(Rig::kData + i * kVectorBytes)[0], 100000 + i % 40);
  }
}

// Each vector is modelled by one of its words, as all operations here are lane by lane.
TEST(Builder, RandomLoopNestsComputeWhatTheyWereWrittenTo) {
  constexpr int kVectors = 8192;
  constexpr uint32_t kOut = Rig::kData + kVectors * kVectorBytes;
  Rig rig;
  const std::span<uint32_t> memory = rig.At<uint32_t>(Rig::kData, 2 * kVectors * 32);
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const int outer = 1 + random() % 3;
    const int inner = seed == 0 ? 1030 : 1 + random() % 5;  // beyond the loop's immediate
    const int in_step = seed == 0 ? 1 : random() % 20;
    struct Step {
      unsigned kind, a, b, offset;
    };
    std::vector<Step> steps(seed == 0 ? 3 : 5 + random() % 60);
    for (size_t i = 0; i < steps.size(); ++i) {
      // Operands are recent, so that the values fit the registers.
      const auto recent = [&] {
        return static_cast<unsigned>(i - random() % std::min<size_t>(i + 1, 8));
      };
      steps[i] = {static_cast<unsigned>(random() % 4), recent(), recent(),
                  static_cast<unsigned>(random() % 40)};
    }

    Builder b;
    const Pointer to = b.PointerArgument();
    const Pointer from = b.PointerArgument();
    const Vec carried = Copy(b.Splat(seed));
    b.Repeat(outer, [&] {
      b.Repeat(inner, [&] {
        std::vector<Vec> v = {carried};
        for (const auto [kind, x, y, offset] : steps) {
          v.push_back(kind == 0   ? Load(from, offset * kVectorBytes)
                      : kind == 1 ? SubW(v[x], v[y])
                      : kind == 2 ? ShiftRightUW(v[x], 3) ^ v[y]
                                  : Shuffle(v[x], v[y], 64).high);
          if (kind == 3) v.back() = v.back() & RotateBytes(v.back(), 64);
        }
        Store(to, 0, v.back());
        Assign(carried, carried ^ v.back());
        to.Advance(kVectorBytes);
        from.Advance(in_step * kVectorBytes);
      });
      from.Advance(-kVectorBytes * (in_step > 0));
    });

    for (int i = 0; i < kVectors; ++i) std::ranges::fill(memory.subspan(32 * i, 32), random());
    Must(rig.Run(Words(Must(b.Finish(carried)).code), {kOut, Rig::kData}));

    uint32_t expected = seed;
    for (int i = 0; i < outer * inner; ++i) {
      const int base = i * in_step - i / inner * (in_step > 0);
      std::vector<uint32_t> v = {expected};
      for (const auto [kind, x, y, offset] : steps) {
        v.push_back(kind == 0   ? memory[32 * (base + offset)]
                    : kind == 1 ? v[x] - v[y]
                    : kind == 2 ? v[x] >> 3 ^ v[y]
                                : v[x] & v[y]);
      }
      ASSERT_EQ(memory[32 * (kVectors + i) + 5], v.back())
          << "seed " << seed << ", iteration " << i;
      expected ^= v.back();
    }
    EXPECT_EQ(rig.thread.registers.v[0].bytes[0], expected & 0xff) << "seed " << seed;
  }
}

}  // namespace
}  // namespace hexkiln::jit
