// The table's own consistency, HMX against published encodings, and each packet rule by example.
#include <regex>

#include "base/file.h"
#include "base/text.h"
#include "isa/decode.h"
#include "isa/encode.h"
#include "isa/print.h"
#include "isa/random_code.h"
#include "isa/rules.h"
#include "isa/word.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::isa {
namespace {

using test::Must;
using ::testing::ElementsAre;
using Words = std::vector<uint32_t>;
using enum Op;

Packet Of(std::initializer_list<Instruction> instructions) {
  Packet packet;
  for (const Instruction& instruction : instructions) packet.Add(instruction);
  return packet;
}

Result<Words> Encoded(const Packet& packet) {
  Words words;
  HK_TRY(Encode(packet, words));
  EXPECT_EQ(EncodedBytes(packet), 4 * words.size());
  return words;
}

// The rows of a table of tab-separated values, without its comments and its heading.
std::vector<std::vector<std::string>> ReadRows(const std::filesystem::path& path) {
  const std::vector<uint8_t> bytes = Must(ReadFile(path));
  const std::string text(bytes.begin(), bytes.end());
  std::vector<std::vector<std::string>> rows;
  for (const std::string_view line : Split(text, '\n')) {
    if (line.empty() || line[0] == '#') continue;
    const std::vector<std::string_view> fields = Split(line, '\t');
    rows.emplace_back(fields.begin(), fields.end());
  }
  rows.erase(rows.begin());
  return rows;
}

TEST(Table, NoWordMatchesTwoRows) {
  const std::span<const OpInfo> rows = AllOps();
  for (const OpInfo* a = rows.data(); a != rows.data() + kOpCount; ++a) {
    for (const OpInfo* b = rows.data(); b != a; ++b) {
      if (((a->fixed_bits ^ b->fixed_bits) & a->fixed_mask & b->fixed_mask) != 0) continue;
      EXPECT_NE(a->Is(kSubInstruction), b->Is(kSubInstruction)) << a->name << " and " << b->name;
    }
  }
}

TEST(Table, PatternsMatchTheirSyntax) {
  for (const OpInfo& info : AllOps()) {
    for (const OperandInfo& operand : info.operands()) {
      EXPECT_GT(operand.bits, 0) << info.name;
      EXPECT_EQ(std::popcount(operand.field), operand.bits) << info.name;
    }
  }
}

TEST(Table, EveryRowSurvivesEncoding) {
  test::Random random(1);
  for (const Op op : test::OpsWhere([](const OpInfo&) { return true; })) {
    const Packet packet = test::RandomPacketWith(op, random);
    const Packet decoded = Must(Decode(Must(Encoded(packet))));
    EXPECT_TRUE(std::ranges::is_permutation(decoded.instructions(), packet.instructions()))
        << ToText(packet) << " became " << ToText(decoded);
  }
}

TEST(Table, DescribesMemoryAccessesAndImplicitRegisters) {
  const OpInfo& load = Info(L4_ploadrhfnew_rr);  // if (!Pv.new) Rd = memh(Rs+Rt<<#u2)
  EXPECT_EQ(load.flags, kLoad | kConditional | kNegated | kPredicateNew);
  EXPECT_EQ(load.memory.addressing, Addressing::kIndexed);
  EXPECT_THAT((std::vector<int>{load.predicate, load.memory.data, load.memory.base,
                                load.memory.index, load.memory.scale}),
              ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(load.memory.bytes, 2);
  EXPECT_TRUE(load.memory.is_signed);

  EXPECT_EQ(Writes({J2_call}), RegisterSet{.r = 1U << kLr});
  EXPECT_EQ(Writes({A2_tfrrcr, {control::kPredicates, 0}}), RegisterSet{.p = 0b1111});
  EXPECT_EQ(Reads({V6_vS32b_ppu, {3, 1, 5}}),
            (RegisterSet{.r = 1 << 3, .c = 1 << control::kM1, .v = 1 << 5}));
}

TEST(Hmx, HasEveryPublishedForm) {
  const auto rows = ReadRows(SHARED_FILE_OR_SKIP("reference/hmx-encodings.tsv"));
  for (const std::vector<std::string>& row : rows) {
    const std::string& syntax = row[0];
    const uint32_t s = syntax.find("Rs") != syntax.npos ? 21 : 0;
    const uint32_t t = syntax.find("Rt") != syntax.npos ? 10 : 0;
    const auto instruction = DecodeWord(std::stoul(row[4], nullptr, 16) | s << 16 | t << 8);
    ASSERT_TRUE(instruction) << syntax;
    const std::string with_s = std::regex_replace(syntax, std::regex("Rs"), "r21");
    EXPECT_EQ(ToText(*instruction), std::regex_replace(with_s, std::regex("Rt"), "r10"));
    EXPECT_EQ(Info(instruction->op).slots, 1 << std::stoi(row[5])) << syntax;
    EXPECT_EQ(Info(instruction->op).first_arch, std::stoi(row[2].substr(1), nullptr, 16)) << syntax;
  }
  EXPECT_EQ(std::ranges::count(AllOps(), Unit::kHmx, &OpInfo::unit), rows.size());
}

TEST(Hmx, DecodesWordsFromOtherTools) {
  const auto rows = ReadRows(SHARED_FILE_OR_SKIP("vectors/hmx-words.tsv"));
  ASSERT_FALSE(rows.empty());
  for (const auto& row : rows) EXPECT_EQ(WordText(std::stoul(row[0], nullptr, 16)), row[1]);
}

// The words are those of LLVM's test MC/Hexagon/HexagonTestWriter/v68_hmx.s.
TEST(Hmx, ActivationPrecedesItsWeight) {
  const Instruction activation{Mx_act_hf_deep, {0, 0}};
  const Instruction weight{Mx_weight_hf, {0, 0}};
  EXPECT_THAT(Must(Encoded(Of({weight, activation}))), ElementsAre(0x920040e2, 0x9200e0ef));
  EXPECT_ERROR(Encoded(Of({activation})), "activation and its weight must share a packet");
  EXPECT_ERROR(Decode(Words{0x9200e0ef}), "activation and its weight must share a packet");
}

TEST(Hmx, AHalfPairKeepsRoomForItsPartner) {
  const Instruction activation{Mx_act_hf};
  const Instruction add{A2_add};
  EXPECT_TRUE(FitsPacket(Of({activation, add, add}).instructions()));
  EXPECT_FALSE(FitsPacket(Of({activation, add, add, add}).instructions()));
  EXPECT_FALSE(FitsPacket(Of({activation, add, {A2_addi, {}, true}}).instructions()));
  EXPECT_FALSE(FitsPacket(Of({activation, {L2_loadri_io}}).instructions()));
  EXPECT_FALSE(FitsPacket(Of({activation, {Mx_clracc_hf}}).instructions()));
}

TEST(Encode, RefusesOperandsThatDoNotFit) {
  EXPECT_ERROR(
      Encoded(Of({{L2_loadri_io, {0, 1, 2}}})),
      "operand 3 of Rd = memw(Rs+##s11:2) is 2; it must be a multiple of 4 from -4096 to 4092");
  EXPECT_ERROR(Encoded(Of({{A2_addi, {0, 1, 32768}}})), "from -32768 to 32767");
  EXPECT_ERROR(Encoded(Of({{S2_asl_i_r, {0, 1, -1}}})), "from 0 to 31");
  EXPECT_ERROR(Encoded(Of({{A2_addp, {1, 2, 4}}})), "operand 1");
  EXPECT_ERROR(Encoded(Of({{C2_not, {4, 0}}})), "operand 1");
  EXPECT_ERROR(Encoded(Of({{A2_add, {0, 1, 32}}})), "operand 3");
  EXPECT_ERROR(Encoded(Of({{A2_add, {0, 1, 2}, true}})), "no operand that can be extended");
  EXPECT_ERROR(Encoded(Of({{L4_loadri_ap, {0, 1, 2}}})), "must be extended");
}

TEST(Encode, PadsAPacketThatEndsALoop) {
  Packet packet = Of({{A2_addi, {0, 1, 3}}});
  packet.end_loop0 = true;
  EXPECT_THAT(Must(Encoded(packet)), ElementsAre(0xb0018060, 0x7f00c000));
  packet.end_loop1 = true;
  EXPECT_THAT(Must(Encoded(packet)), ElementsAre(0xb0018060, 0x7f008000, 0x7f00c000));
}

TEST(Encode, PutsAStoreBeforeALoadOnlyWhenAsked) {
  Packet packet = Of({{S2_storeri_io, {2, 0, 3}}, {L2_loadri_io, {1, 0, 4}}});
  EXPECT_EQ(Disassemble(Must(Encoded(packet))), "{ r1 = memw(r0+#4); memw(r2+#0) = r3 }");
  packet.mem_noshuf = true;
  EXPECT_EQ(Disassemble(Must(Encoded(packet))),
            "{ memw(r2+#0) = r3; r1 = memw(r0+#4) }:mem_noshuf");
}

TEST(Encode, NeverSwapsTwoStores) {
  const Instruction scalar{S2_storeri_io};
  const Instruction vector{V6_vS32b_ai};  // slot 0 only, so it can only come second
  EXPECT_TRUE(FitsPacket(Of({scalar, vector}).instructions()));
  EXPECT_FALSE(FitsPacket(Of({vector, scalar}).instructions()));
}

TEST(Rules, SayWhatIsWrong) {
  const std::pair<Packet, const char*> cases[] = {
      {Of({{V6_vxor, {3}}, {V6_vcombine, {2}}}),
       "v3 is written twice; a packet may write a register once"},
      {Of({{L2_loadri_pi, {1, 1, 4}}}), "r1 is written twice"},
      {Of({{A2_paddt, {0, 1}}, {A2_psubt, {0, 1}}}), "r1 is written twice"},
      {Of({{A2_tfrrcr, {control::kPc, 0}}}), "pc is read-only"},
      {Of({{A2_paddtnew, {2}}}), "p2.new has no producer"},
      {Of({{S2_storerinew_io, {0, 0, 5}}, {A2_addp, {4}}}), "r5.new has no producer"},
      {Of({{S2_storerinew_io, {0, 0, 5}}, {A2_paddt, {0, 5}}}), "under the same condition"},
      {Of({{V6_vassign, {3, 1}},
           {V6_vL32b_tmp_pred_ai, {0, 3}},
           {V6_vS32b_new_pred_ai, {1, 0, 0, 3}}}),
       "v3.new has a conditional producer"},
      {Of({{Y6_dmstart}, {A2_nop}}), "must be alone"},
      {Of({{V6_vL32b_ai, {0}}, {V6_vL32b_ai, {1}}}), "one vector load"},
      {Of({{V6_vaslw, {0}}, {V6_vasrw, {1}}}), "more HVX pipes"},
      {Of({{M2_mpyi, {0}}, {M2_mpyi, {1}}, {M2_mpyi, {2}}}), "the same slots"},
      {Of({{J2_jump}, {J2_jumpt}}), "first of two branches must be conditional"},
      {Of({{J2_jumpt}, {J2_jumpr}}), "the only branch"},
      {Of({{A2_tfrsi, {0}, true}, {A2_tfrsi, {1}, true}, {A2_nop}}), "four words"},
      {Of({{SA1_inc}}), "other half of its duplex"},
      {Packet{{{{J2_jump}}}, 1, true}, "ends a loop may not branch"},
      {Packet{{{{J2_loop0i}}}, 1, true}, "sa0 is written by the packet that ends its loop"},
  };
  for (const auto& [packet, message] : cases) EXPECT_ERROR(CheckPacket(packet), message);
  EXPECT_TRUE(CheckPacket(Of({{A2_paddt, {0, 1}}, {A2_psubf, {0, 1}}})));
  EXPECT_TRUE(CheckPacket(Of({{C2_cmpeq, {1}}, {C2_cmpgt, {1}}})));
}

TEST(Decode, RefusesMalformedPackets) {
  constexpr uint32_t kNop = 0x7f000000;
  constexpr uint32_t kLoad = 0x91800021;      // r1 = memw(r0+#4)
  constexpr uint32_t kMultiply = 0xed020300;  // r0 = mpyi(r2,r3)
  EXPECT_TRUE(Decode(Words{kMultiply | kParseMore, kLoad | kParseLast}));
  EXPECT_ERROR(Decode(Words{kLoad | kParseMore, kMultiply | kParseLast}), "highest slot down");
  EXPECT_ERROR(Decode(Words{}), "ends inside a packet");
  EXPECT_ERROR(Decode(Words{kNop | kParseMore}), "ends inside a packet");
  EXPECT_ERROR(Decode(Words(5, kNop | kParseMore)), "four words");
  EXPECT_ERROR(Decode(Words{kParseLast}), "extender may not end a packet");
  EXPECT_ERROR(Decode(Words{kParseMore, kNop | kParseLast}), "no operand to extend");
  EXPECT_ERROR(Decode(Words{0xffffffff}), "0xffffffff is not an instruction");
}

}  // namespace
}  // namespace hexkiln::isa
