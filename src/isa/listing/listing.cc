#include "isa/listing/listing.h"

#include <algorithm>

#include "base/text.h"
#include "isa/decode.h"
#include "isa/print.h"
#include "isa/word.h"

namespace hexkiln::isa {
namespace {

// "main+0x10", or empty.
std::string NameIn(const Code& code, uint32_t address) {
  auto symbol = code.symbols.upper_bound(address);
  if (address - code.address >= 4 * code.words.size() || symbol == code.symbols.begin()) return {};
  const auto& [start, name] = *--symbol;
  return address == start ? name : fmt::format("{}+{:#x}", name, address - start);
}

std::string TargetName(const Instruction& instruction, uint32_t packet_address, const Code& code,
                       std::span<const Code> all) {
  const std::span<const OperandInfo> operands = Info(instruction.op).operands();
  const auto operand = std::ranges::find_if(operands, &OperandInfo::pc_relative);
  if (operand == operands.end()) return {};
  const uint32_t target = packet_address + instruction.operands[operand - operands.begin()];
  std::string name = NameIn(code, target);
  // A linked file has a handful of sections. An object may have thousands, but uses relocations.
  for (const Code& other : all.first(std::min<size_t>(all.size(), 16))) {
    if (name.empty()) name = NameIn(other, target);
  }
  return name;
}

// Data among the code has no parse bits to go by, so a symbol starts a packet too.
size_t PacketWords(const Code& code, size_t first) {
  size_t end = first + 1;
  while (end < code.words.size() && end - first < kMaxPacketWords &&
         !EndsPacket(code.words[end - 1]) && !code.symbols.contains(code.address + 4 * end)) {
    ++end;
  }
  return end - first;
}

std::vector<Line> ListPacket(std::span<const uint32_t> words, uint32_t address, const Code& code,
                             std::span<const Code> all) {
  const Result<Packet> legal = Decode(words);
  const Result<Packet> packet = legal ? legal : DecodeUnchecked(words);
  std::vector<Line> lines;
  int next = 0;
  for (const uint32_t word : words) {
    Line& line = lines.emplace_back();
    line.word = word;
    line.address = address + 4 * (lines.size() - 1);
    const bool is_duplex = (word & kParseMask) == kParseDuplex;
    if (!packet || (!is_duplex && (word & Info(Op::A4_ext).fixed_mask) == 0)) {
      line.text = WordText(word, address);
    } else {
      const Instruction& instruction = packet->instruction[next++];
      line.text = ToText(instruction, address);
      if (is_duplex) line.text += "; " + ToText(packet->instruction[next]);
      line.note = TargetName(instruction, address, code, all);
    }
    if (const auto it = code.relocations.find(line.address); it != code.relocations.end()) {
      line.note = it->second;
    }
  }
  if (const auto it = code.symbols.find(address); it != code.symbols.end()) {
    lines.front().symbol = it->second;
  }
  lines.front().starts_packet = true;
  lines.back().packet_end = "}" + (packet ? Attributes(*packet) : "");
  if (!legal) lines.back().note = legal.error().message;
  if (words[0] == 0) {  // an illegal duplex, with which linkers fill gaps
    lines[0].text = ".word 0x00000000";
    lines[0].note = "padding";
  }
  return lines;
}

}  // namespace

void List(const Code& code, std::span<const Code> all,
          const std::function<void(const Line&)>& take) {
  for (size_t first = 0; first < code.words.size();) {
    const auto words = std::span(code.words).subspan(first, PacketWords(code, first));
    for (const Line& line : ListPacket(words, code.address + 4 * first, code, all)) take(line);
    first += words.size();
  }
}

std::string Format(const Line& line) {
  std::string text;
  if (!line.symbol.empty()) text = fmt::format("\n{}:\n", Printable(line.symbol));
  text += fmt::format("{:8x}:  {:08x}  {} {}", line.address, line.word,
                      line.starts_packet ? '{' : ' ', line.text);
  if (!line.packet_end.empty()) text += " " + line.packet_end;
  if (!line.note.empty()) text += "  // " + Printable(line.note);
  return text + "\n";
}

Result<uint32_t> ParseWord(std::string_view text) {
  std::string_view digits = Trim(text);
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  if (const std::optional<uint32_t> word = ParseNumber<uint32_t>(digits, 16)) return *word;
  return BadInput("'{:.40}' is not a word; give up to eight hex digits, such as 0xa6e0c013", text);
}

Readings ReadAlone(uint32_t word) {
  const auto single = DecodeWord(word);
  if ((word & kParseMask) != kParseDuplex || !single) return {WordText(word)};
  if (!DecodeDuplex(word)) return {ToText(*single)};
  // HMX forms fix so many bits that a duplex is unlikely to match one by chance.
  if (Info(single->op).unit == Unit::kHmx) return {ToText(*single), WordText(word)};
  return {WordText(word), ToText(*single)};
}

}  // namespace hexkiln::isa
