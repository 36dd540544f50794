// Links skels with the flags of hexkiln_add_skel, each with one thing wrong.
#include "fastrpc/skel_check/skel_check.h"

#include "base/file.h"
#include "base/text.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::fastrpc {
namespace {

using test::Must;

std::vector<uint8_t> Link(std::string_view source, const std::string& link_flag = "-O1") {
  const test::TempDir dir;
  const std::string flags = "@" + (test::BuildDir() / "tests/fastrpc").string();
  Must(WriteFile(dir / "a.cc", fmt::format("extern \"C\" {{ {} }}", source)));
  test::MustRun({"clang", flags + "/compile.rsp", "-fvisibility=default", "-c", dir / "a.cc", "-o",
                 dir / "a.o"});
  test::MustRun({"ld.lld", flags + "/link.rsp", link_flag, dir / "a.o", "-o", dir / "a.so"});
  return Must(ReadFile(dir / "a.so"));
}

TEST(SkelCheckTest, TagsAGoodSkel) {
  const test::TempDir dir;
  Must(WriteFile(dir / "a.so", Must(FinishSkel(Link(R"(
      int HAP_mmap_put(int);
      [[gnu::weak]] int qurt_hvx_unlock();
      int counter;
      int* pointer = &counter;
      int entry() { return qurt_hvx_unlock ? qurt_hvx_unlock() : HAP_mmap_put(*pointer); })")))));
  const std::string entries = test::MustRun({"llvm-readelf", "--dynamic", dir / "a.so"});
  EXPECT_THAT(entries, ::testing::ContainsRegex("HEXAGON_VER. +3"));
  EXPECT_THAT(entries, ::testing::Not(::testing::HasSubstr("RUNPATH")));
}

TEST(SkelCheckTest, AcceptsEveryImportAsTheHeadersDeclareIt) {
  std::string includes;
  std::string uses;
  for (const auto& header :
       std::filesystem::directory_iterator(test::SourceDir() / "include/hexkiln/dsp")) {
    includes += fmt::format("\n#include \"{}\"\n", header.path().string());
    const std::vector<uint8_t> bytes = Must(ReadFile(header));
    const std::string text(bytes.begin(), bytes.end());
    for (const std::string_view line : Split(text, '\n')) {
      if (!line.starts_with("HEXKILN_IMPORT") && !line.starts_with("HEXKILN_WEAK")) continue;
      uses += fmt::format("use({});", Split(Split(line, '(').front(), ' ').back());
    }
  }
  ASSERT_THAT(uses, ::testing::HasSubstr("use(dlopenbuf);"));
  Must(FinishSkel(Link(includes + "void entry(void use(...)) {" + uses + "}")));
}

TEST(SkelCheckTest, RefusesImportsThatMayNotResolve) {
  const std::vector<uint8_t> unknown = Link("int puts(int); int entry() { return puts(0); }");
  EXPECT_ERROR(FinishSkel(unknown), "imports puts, which no firmware is known to export");
  EXPECT_TRUE(FinishSkel(unknown, std::vector<std::string>{"puts"}));
  EXPECT_ERROR(FinishSkel(Link("int dlopenbuf(); int entry() { return dlopenbuf(); }")),
               "imports dlopenbuf, which some firmware lacks; declare it weak");
}

TEST(SkelCheckTest, RefusesWhatTheLoaderWouldNotDo) {
  EXPECT_ERROR(FinishSkel(Link("int atoi(); int value = atoi();")), "static constructors");
  EXPECT_ERROR(FinishSkel(Link("int atoi(); auto* pointer = atoi;")),
               "a relocation against 'atoi' has type 6");
  EXPECT_ERROR(FinishSkel(Link("thread_local int value = 1;")), "thread-local variables");
}

TEST(SkelCheckTest, RefusesOtherLayouts) {
  const std::pair<const char*, const char*> cases[] = {
      {"--rosegment", "3 loadable segments"},  {"-znoseparate-code", "4 KiB boundary"},
      {"--build-id=sha1", "note segment"},     {"--hash-style=gnu", "no DT_HASH"},
      {"--image-base=0x1000", "at address 0"}, {"--disable-new-dtags", "DT_HEXAGON_VER"},
  };
  for (const auto& [flag, message] : cases) {
    EXPECT_ERROR(FinishSkel(Link("int entry() { return 0; }", flag)), message);
  }
  EXPECT_ERROR(FinishSkel({1, 2, 3}), "not a Hexagon shared library");
}

}  // namespace
}  // namespace hexkiln::fastrpc
