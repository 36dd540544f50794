#include "isa/listing/listing.h"

#include <elf.h>

#include "base/file.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::isa {
namespace {

using test::Must;
using ::testing::HasSubstr;
using Bytes = std::vector<uint8_t>;

constexpr std::string_view kSource = R"(
  .globl tile, helper
  .protected helper
  .type tile, @function
tile:
  { r0 = ##0x12345678; call helper }
  .word 0x920041e4, 0x9202e3ef
  .word 0x920041e4
  .type helper, @function
helper:
  { r0 = #1; jumpr r31 }
)";

// kSource as an object, and as a shared library.
std::pair<Bytes, Bytes> BuildFiles() {
  const test::TempDir folder;
  Must(WriteFile(folder / "a.s", kSource));
  test::MustRun({"llvm-mc", "-triple=hexagon", "-mcpu=hexagonv73", "-filetype=obj", folder / "a.s",
                 "-o", folder / "a.o"});
  test::MustRun({"ld.lld", "-shared", folder / "a.o", "-o", folder / "a.so"});
  return {Must(ReadFile(folder / "a.o")), Must(ReadFile(folder / "a.so"))};
}

Bytes WithoutSections(Bytes file) {
  auto* header = reinterpret_cast<Elf32_Ehdr*>(file.data());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  return file;
}

Result<std::string> ListingOf(const Bytes& file) {
  const std::vector<Code> all = HK_TRY(ReadCode(file));
  std::string text;
  for (const Code& code : all) List(code, all, [&](const Line& line) { text += Format(line); });
  return text;
}

TEST(Listing, ShowsPacketsSymbolsAndBrokenRules) {
  EXPECT_EQ(Must(ListingOf(BuildFiles().first)), R"(
tile:
       0:  5a004000  { call 0x0  // helper
       4:  01235159    immext(#305419840)
       8:  7800c700    r0 = ##305419896 }
       c:  920041e4  { activation.hf = mxmem(r0,r1)
      10:  9202e3ef    weight.hf = mxmem(r2,r3) }
      14:  920041e4  { activation.hf = mxmem(r0,r1) }  // the code ends inside a packet

helper:
      18:  48103fc0  { r0 = #1; jumpr r31 }
)");
}

TEST(Listing, NeedsNoSectionHeaders) {
  const Bytes library = BuildFiles().second;
  const std::string listing = Must(ListingOf(library));
  EXPECT_THAT(listing, ::testing::ContainsRegex("call 0x[0-9a-f]+  // helper\n"));
  EXPECT_THAT(listing, HasSubstr("\ntile:\n"));
  EXPECT_EQ(Must(ListingOf(WithoutSections(library))), listing);
}

TEST(Listing, NamesWhatIsWrongWithAFile) {
  const auto [object, library] = BuildFiles();
  EXPECT_ERROR(ReadCode({}), "not an ELF file");
  EXPECT_ERROR(ReadCode(std::span(object).first(20)), "damaged ELF file");
  EXPECT_ERROR(ReadCode(std::span(object).first(100)), "damaged ELF file");
  Bytes foreign = library;
  reinterpret_cast<Elf32_Ehdr*>(foreign.data())->e_machine = EM_ARM;
  EXPECT_ERROR(ReadCode(foreign), "not a Hexagon ELF file: machine 40");
}

TEST(Listing, SurvivesDamageToAnyWord) {
  const auto [object, library] = BuildFiles();
  for (const Bytes& intact : {object, library, WithoutSections(library)}) {
    int refused = 0;
    for (size_t at = 0; at + 4 <= intact.size(); at += 4) {
      Bytes file = intact;
      std::fill_n(&file[at], 4, 0xFF);
      refused += !ListingOf(file);
    }
    EXPECT_GT(refused, 0);
  }
}

TEST(Listing, KeepsASymbolsControlCodesOffTheTerminal) {
  EXPECT_THAT(Format({.symbol = "a\n\x1b[2J"}), HasSubstr(R"(a\x0a\x1b[2J:)"));
}

TEST(Word, IsReadWithOrWithoutItsPrefix) {
  for (const char* text : {"0xa6e0c013", "a6e0c013", "0XA6E0C013", " a6e0c013\r"}) {
    EXPECT_EQ(Must(ParseWord(text)), 0xa6e0c013);
  }
  for (const char* text : {"", "0x", "1a6e0c013", "-1", "12 34", "0xg"}) {
    EXPECT_ERROR(ParseWord(text), "is not a word");
  }
}

TEST(Word, IsDecodedWhateverItsParseBits) {
  for (const uint32_t parse : {0x0000, 0x4000, 0x8000, 0xc000}) {
    EXPECT_EQ(ReadAlone(0x920001e4 | parse).text, "activation.hf = mxmem(r0,r1)");
  }
  EXPECT_EQ(ReadAlone(0x48103fc0).text, "r0 = #1; jumpr r31");
  EXPECT_EQ(ReadAlone(0xf3010200).alternative, "r0 = add(r1,r2)");
  EXPECT_EQ(ReadAlone(0xa1a0d200).text, "memw(r0+#0) = Nt.new");
  EXPECT_EQ(ReadAlone(0xffffffff).text, ".word 0xffffffff");
}

}  // namespace
}  // namespace hexkiln::isa
