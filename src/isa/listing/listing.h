// Disassembly for people to read: a line per word.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "isa/listing/elf_code.h"

namespace hexkiln::isa {

struct Line {
  uint32_t address = 0;
  uint32_t word = 0;
  std::string text;         // a duplex has two instructions, with "; " between them
  std::string_view symbol;  // that starts here
  std::string note;         // a branch target's name, a relocation or a broken rule
  bool starts_packet = false;
  std::string packet_end;  // "}" or "}:endloop0" on the last word of a packet
};

// Gives each word of `code` in turn. Branch targets are also looked for in `all`.
void List(const Code& code, std::span<const Code> all,
          const std::function<void(const Line&)>& take);

// A line of a listing, after the label of its symbol if it has one.
std::string Format(const Line& line);

// Up to eight hex digits, with or without 0x.
Result<uint32_t> ParseWord(std::string_view text);

// A word with no packet around it. Parse bits of 00 mark a duplex, but tables of encodings leave
// them 00 too, so such a word may have a second reading.
struct Readings {
  std::string text;
  std::string alternative;
};
Readings ReadAlone(uint32_t word);

}  // namespace hexkiln::isa
