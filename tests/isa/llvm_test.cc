// The table and the packet rules against llvm-mc, which knows everything but HMX.
#include <fmt/ranges.h>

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
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::isa {
namespace {

using test::Must;
using test::Random;
using Words = std::vector<uint32_t>;

test::ProcessResult RunLlvmMc(const std::string& input, const std::string& mode) {
  const test::TempDir folder;
  Must(WriteFile(folder / "input", input));
  return test::RunProcess({"llvm-mc", "-triple=hexagon", "-mcpu=hexagonv73",
                           "-mattr=+hvxv73,+hvx-length128b,+hvx-qfloat,+hvx-ieee-fp,+cabac",
                           "-mno-pairing", "-mno-compound", mode, folder / "input"});
}

// The first message with this label for each line of the input, counted from 0.
std::map<size_t, std::string> Complaints(const std::string& log, std::string_view label) {
  std::map<size_t, std::string> by_line;
  for (const std::string_view line : Split(log, '\n')) {
    const size_t place = line.find("/input:");
    const size_t message = line.find(label);
    if (place == line.npos || message == line.npos) continue;
    by_line.emplace(std::stoul(std::string(line.substr(place + 7))) - 1, line.substr(message));
  }
  return by_line;
}

// The assembler takes a branch target as a signed offset, with ## if it is to be extended.
std::string Source(const Packet& packet) {
  std::string source = "{";
  for (const Instruction& instruction : packet.instructions()) {
    std::string text = ToText(instruction);
    if (const size_t at = text.find("0x"); at != text.npos) {
      size_t digits = 0;
      const auto offset = static_cast<int32_t>(std::stoul(text.substr(at), &digits, 16));
      text.replace(at, digits, fmt::format("{}{}", instruction.extended ? "##" : "#", offset));
    }
    source += text + ";";
  }
  return source + "}" + Attributes(packet);
}

std::vector<Result<Words>> LlvmAssemble(const std::vector<Packet>& packets) {
  std::string input;
  for (size_t i = 0; i < packets.size(); ++i) {
    input += fmt::format("packet{}: {}\n", i, Source(packets[i]));
  }
  const test::ProcessResult run = RunLlvmMc(input, "-show-encoding");
  std::vector<Result<Words>> results(packets.size());
  size_t index = 0;
  for (const std::string_view line : Split(run.out, '\n')) {
    if (line.starts_with("packet")) index = std::stoul(std::string(line.substr(6)));
    const size_t at = line.find("encoding: [");
    if (at == line.npos) continue;
    const std::vector<std::string_view> bytes = Split(line.substr(at + 11), ',');
    results[index]->resize(bytes.size() / 4);
    for (size_t i = 0; i < bytes.size(); ++i) {
      (*results[index])[i / 4] |= std::stoul(std::string(bytes[i]), nullptr, 16) << i % 4 * 8;
    }
  }
  for (const auto& [line, message] : Complaints(run.err, "error:")) {
    results[line] = Failed("{}", message);
  }
  return results;
}

// Without spaces, separators or #, and with every number as 32 unsigned bits.
std::string Canonical(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] == '#' && text[i + 1] != '#' && !std::isalpha(text[i + 1])) ||
        text.substr(i).starts_with("0x")) {
      i += text[i] == '#';
      size_t length = 0;
      const std::string number(text.substr(i, 20));
      plain += std::to_string(static_cast<uint32_t>(std::stoull(number, &length, 0)));
      i += length - 1;
    } else if (std::string_view(" \t\n\v;#").find(text[i]) == text.npos) {
      plain += text[i];
    }
  }
  return plain;
}

// Canonical text, empty for a packet that LLVM refuses.
std::vector<std::string> LlvmDisassemble(const std::vector<Words>& packets) {
  std::string input;
  for (const Words& words : packets) {
    const std::span bytes(reinterpret_cast<const uint8_t*>(words.data()), 4 * words.size());
    input += fmt::format("[{}]\n", fmt::join(bytes, " "));
  }
  const test::ProcessResult run = RunLlvmMc(input, "--disassemble");
  const auto refused = Complaints(run.err, "invalid instruction encoding");
  const std::vector<std::string_view> printed = Split(run.out, '{');
  std::vector<std::string> texts(packets.size());
  size_t next = 1;
  for (size_t i = 0; i < packets.size(); ++i) {
    if (!refused.contains(i)) texts[i] = "{" + Canonical(printed.at(next++));
  }
  EXPECT_EQ(next, printed.size());
  return texts;
}

std::string CanonicalText(Packet packet) {
  packet.mem_noshuf = false;  // LLVM's disassembler does not show it
  return Canonical(ToText(packet));
}

Words MustEncode(const Packet& packet) {
  Words words;
  Must(Encode(packet, words));
  return words;
}

bool IsKnownToLlvm(const OpInfo& info) { return info.unit != Unit::kHmx; }

// The assembler forms duplexes and compounds as it sees fit, so only the disassembler checks them.
// A4_combineii is spelled like A2_combineii, which the assembler prefers.
bool CanBeAskedFor(const OpInfo& info) {
  return IsKnownToLlvm(info) && !info.Is(kSubInstruction) && info.op != Op::A4_combineii &&
         info.syntax.find(';') == std::string::npos;
}

std::vector<Packet> PacketsForEveryRow(bool (*wanted)(const OpInfo&)) {
  Random random(1);
  std::vector<Packet> packets;
  for (const Op op : test::OpsWhere(wanted)) {
    for (int i = 0; i < 8; ++i) packets.push_back(test::RandomPacketWith(op, random));
  }
  return packets;
}

bool HoldsSameInstructions(const Packet& a, const Packet& b) {
  return std::ranges::is_permutation(a.instructions(), b.instructions());
}

TEST(Llvm, SlowDisassemblesEveryRowAlike) {
  const std::vector<Packet> packets = PacketsForEveryRow(IsKnownToLlvm);
  std::vector<Words> encoded(packets.size());
  std::ranges::transform(packets, encoded.begin(), MustEncode);
  const std::vector<std::string> texts = LlvmDisassemble(encoded);
  for (size_t i = 0; i < packets.size(); ++i) {
    const Packet decoded = Must(Decode(encoded[i]));
    EXPECT_TRUE(HoldsSameInstructions(decoded, packets[i])) << ToText(packets[i]);
    EXPECT_EQ(CanonicalText(decoded), texts[i]);
  }
}

TEST(Llvm, SlowAssemblesEveryRowAlike) {
  const std::vector<Packet> packets = PacketsForEveryRow(CanBeAskedFor);
  const std::vector<Result<Words>> theirs = LlvmAssemble(packets);
  for (size_t i = 0; i < packets.size(); ++i) {
    ASSERT_TRUE(theirs[i]) << Source(packets[i]) << theirs[i].error().message;
    EXPECT_EQ(MustEncode(packets[i]), *theirs[i]) << Source(packets[i]);
  }
}

// What LLVM lets through and the manuals do not.
bool BreaksStricterRule(const std::string& message) {
  return message.ends_with("is read-only") || message.ends_with("may not be an accumulator") ||
         message.ends_with("extender may not end a packet");
}

// LLVM also decodes supervisor instructions, v66's Z register, and odd numbers as pairs.
bool IsOutsideTheTable(uint32_t word, const std::string& llvm_text) {
  const auto has_odd_pair = [&](const OpInfo& row) {
    return (word & row.fixed_mask) == row.fixed_bits &&
           std::ranges::any_of(row.operands(), [&](const OperandInfo& operand) {
             return operand.kind == OperandKind::kRegPair && Extract(word, operand.field) % 2 == 1;
           });
  };
  static const std::regex kForeign(
      "mpyz|zextract|z=vmem|vrmpy.v[0-9]+.u?b,r[0-9]+:|_phys|tlb|[0-9]=[gs]|[{][gs][a-z0-9:]+=|"
      "crswap|"
      "rte|tag[rw]|data[rw]|idx|kill|lock|l2g|[{=](c?swi|[cs]iad|nmi|wait|resume|start|stop|"
      "[gs]etimask|setprio|iassign)|modectl");
  return std::ranges::any_of(AllOps(), has_odd_pair) || std::regex_search(llvm_text, kForeign);
}

std::vector<Words> RandomWords(int count) {
  Random random(2);
  std::vector<Words> packets(count);
  for (int i = 0; i < count; ++i) {
    if (i % 3 == 0)
      packets[i].push_back((random() & Info(Op::A4_ext).operand[0].field) | kParseMore);
    // Most random words are no instruction, so half of these are a row with a bit flipped.
    const OpInfo& row = AllOps()[random() % kOpCount];
    const uint32_t near_row = (row.fixed_bits | (random() & ~row.fixed_mask)) ^ 1U << random() % 32;
    const uint32_t word = (i % 2 == 0 ? random() : near_row) & ~kParseMask;
    packets[i].push_back(word | (i % 8 == 0 ? kParseDuplex : kParseLast));
  }
  return packets;
}

TEST(Llvm, SlowDecodesRandomWordsAlike) {
  const std::vector<Words> packets = RandomWords(60000);
  const std::vector<std::string> texts = LlvmDisassemble(packets);
  int agreed = 0;
  for (size_t i = 0; i < packets.size(); ++i) {
    const Result<Packet> ours = Decode(packets[i]);
    if (ours && IsKnownToLlvm(Info(ours->instruction[0].op))) {
      EXPECT_EQ(CanonicalText(*ours), texts[i]);
      ++agreed;
    } else if (!ours && !texts[i].empty()) {
      // LLVM does not check which half of a duplex a return or allocframe is in.
      const bool is_misordered_duplex = (packets[i].back() & kParseMask) == kParseDuplex &&
                                        ours.error().message.ends_with("slots");
      EXPECT_TRUE(BreaksStricterRule(ours.error().message) || is_misordered_duplex ||
                  IsOutsideTheTable(packets[i].back(), texts[i]))
          << texts[i] << ": " << ours.error().message;
    }
  }
  EXPECT_GT(agreed, 10000);
}

std::vector<Packet> RandomPackets(int count) {
  const std::vector<std::vector<Op>> kinds = test::ByKind(test::OpsWhere(CanBeAskedFor));
  Random random(3);
  std::vector<Packet> packets(count);
  for (Packet& packet : packets) {
    const int registers = random() % 2 == 0 ? 4 : 32;
    const auto draw = [&] {
      const std::vector<Op>& ops = kinds[random() % kinds.size()];
      return test::RandomInstruction(ops[random() % ops.size()], random, registers);
    };
    packet = test::WithCompanions(draw(), random);
    for (int left = 1 + random() % 3; left > 0; --left) packet.Add(draw());
    packet.end_loop0 = random() % 8 == 0;
    packet.end_loop1 = random() % 16 == 0;
  }
  return packets;
}

// LLVM lets the address that a .tmp load advances be written twice.
bool AdvancesTmpAddress(const Instruction& instruction) {
  return Info(instruction.op).Is(kTmp) && Writes(instruction).r != 0;
}

TEST(Llvm, SlowAgreesOnPacketRulesAndSlotOrder) {
  const std::vector<Packet> packets = RandomPackets(12000);
  const std::vector<Result<Words>> theirs = LlvmAssemble(packets);
  int legal = 0;
  for (size_t i = 0; i < packets.size(); ++i) {
    SCOPED_TRACE(Source(packets[i]));
    Words ours;
    const bool encodes = Encode(packets[i], ours).has_value();
    if (!theirs[i]) {
      EXPECT_FALSE(encodes) << theirs[i].error().message;
      continue;
    }
    // Decode checks the order of the words, so this holds our slots against LLVM's order. Encode
    // may still refuse, as it never swaps two stores to make them fit.
    const Result<Packet> reassembled = Decode(*theirs[i]);
    if (!reassembled) {
      EXPECT_TRUE(BreaksStricterRule(reassembled.error().message) ||
                  std::ranges::any_of(packets[i].instructions(), AdvancesTmpAddress))
          << reassembled.error().message;
    } else if (encodes) {
      EXPECT_TRUE(HoldsSameInstructions(Must(Decode(ours)), *reassembled));
      ++legal;
    }
  }
  EXPECT_GT(legal, 1000);
}

}  // namespace
}  // namespace hexkiln::isa
