#include "doctor/logs/explain.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "doctor/logs/lines.h"
#include "doctor/logs/rules.h"
#include "support/folders.h"

namespace hexkiln::doctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Logs = std::vector<std::pair<std::string, std::string>>;  // cause and text

std::string ReadText(const std::filesystem::path& path) {
  const std::vector<uint8_t> bytes = ReadFile(path).value();
  return {bytes.begin(), bytes.end()};
}

Logs SampleLogs() {
  Logs logs;
  const std::string text = ReadText(test::SourceDir() / "tests/doctor/sample_logs.txt");
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with("== ")) {
      logs.emplace_back(Split(line.substr(3), ':').front(), "");
    } else if (!logs.empty()) {
      logs.back().second += std::string(line) + "\n";
    }
  }
  return logs;
}

std::string Replace(std::string_view text, char from, std::string_view to) {
  return fmt::to_string(fmt::join(Split(text, from), to));
}

std::string Utf16(std::string_view ascii, bool big_endian) {
  std::string bytes;
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

std::map<std::string, std::string> Variants(const std::string& log) {
  std::mt19937 random(1);
  std::string junk(3000, '\0');
  for (char& c : junk) c = static_cast<char>(random());
  std::string upper = log;
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<uint8_t>(c)));
  const std::string crlf = Replace(log, '\n', "\r\n");
  return {
      {"as it is", log},
      {"CRLF with a BOM", "\xef\xbb\xbf" + crlf},
      {"CR", Replace(log, '\n', "\r")},
      {"no last line feed", std::string(Trim(log))},
      {"UTF-16LE", "\xff\xfe" + Utf16(crlf, false)},
      {"UTF-16BE", "\xfe\xff" + Utf16(crlf, true)},
      {"UTF-16LE without a BOM", Utf16(log, false)},
      {"UTF-16BE without a BOM", Utf16(log, true)},
      {"UTF-16 appended", "start\n\xff\xfe" + Utf16(crlf, false)},
      {"appended to UTF-16", "\xff\xfe" + Utf16("start\r\n", false) + log},
      {"colours", Replace(log, ' ', "\x1b[0m \x1b[1;38;5;9m\x1b(B")},
      {"wide spaces", Replace(log, ' ', " \t\xc2\xa0")},
      {"logcat", Replace("\n" + log, '\n', "\n03-04 05:06:07.089  1007  5000 W cam     : ")},
      {"journal", Replace("\n" + log, '\n', "\n2031-03-04T05:06:07+00:00 board cam[3110]: ")},
      {"upper case", upper},
      {"junk", junk + "\n" + log + junk},
  };
}

void ExpectCauses(const Logs& logs) {
  for (const auto& [cause, log] : logs) {
    for (const auto& [name, variant] : Variants(log)) {
      EXPECT_EQ(ExplainText(variant).cause, cause) << name << ":\n" << log;
    }
  }
}

std::vector<std::string> Lines(std::string_view bytes) {
  std::vector<std::string> lines;
  LineSplitter splitter([&](uint64_t number, std::string_view line) {
    lines.push_back(fmt::format("{} {}", number, line));
  });
  splitter.Feed(bytes);
  splitter.Finish();
  return lines;
}

TEST(Explain, NamesTheCauseOfEachSampleHoweverItIsSaved) { ExpectCauses(SampleLogs()); }

TEST(Explain, NamesTheCauseOfEachPublicReportHoweverItIsSaved) {
  const std::filesystem::path table = SHARED_FILE_OR_SKIP("cases/logs/expected.tsv");
  const std::string rows = ReadText(table);
  Logs logs;
  for (const std::string_view row : Split(rows, '\n')) {
    const std::vector<std::string_view> fields = Split(row, '\t');
    if (fields[0].ends_with(".log"))
      logs.emplace_back(fields[1], ReadText(table.parent_path() / fields[0]));
  }
  EXPECT_GE(logs.size(), 29);
  ExpectCauses(logs);
}

TEST(Explain, HasASampleForEachCauseOfItsRules) {
  std::set<std::string> sampled;
  for (const auto& [cause, log] : SampleLogs()) sampled.insert(cause);
  for (const Rule& rule : Rules()) EXPECT_THAT(sampled, testing::Contains(rule.cause->id));
  for (const Recovery& recovery : Recoveries()) {
    for (const std::string_view id : Split(recovery.causes, ' ')) {
      EXPECT_TRUE(id.empty() || FindCause(id) != nullptr) << id;
    }
  }
}

TEST(Explain, FindsAMessageWhereverALongLineIsCut) {
  const std::string message = " version `GLIBC_2.38' not found ";
  for (size_t before = 0; before <= message.size(); before += 4) {
    const Explanation explanation =
        ExplainText("\n" + std::string(LineSplitter::kMaxLineBytes - before, 'x') + message +
                    std::string(40'000, 'y'));
    EXPECT_EQ(explanation.cause, "glibc-too-old");
    ASSERT_EQ(explanation.evidence.size(), 1);
    EXPECT_EQ(explanation.evidence[0].number, 2);
    EXPECT_THAT(explanation.evidence[0].text, HasSubstr("GLIBC_2.38' not found"));
    EXPECT_LT(explanation.evidence[0].text.size(), 1000);
  }
}

TEST(Explain, IsNotCrowdedOutByEarlierLines) {
  std::string log;
  for (int i = 0; i < 300; ++i) {
    log += fmt::format(
        "fopen failed for lib{0}_skel.so\nSuccessfully opened file lib{0}_skel.so\n"
        "QNN call {0} failed\n",
        i);
  }
  const Explanation explanation = ExplainText(log + "fopen failed for libcam_skel.so");
  EXPECT_EQ(explanation.cause, "skel-not-found");
  EXPECT_EQ(explanation.evidence.at(0).number, 901);
}

TEST(Explain, ListsOtherCausesAndASpecificFix) {
  const Explanation explanation =
      ExplainText("fopen failed for /a:/b/libcam_skel.so\ncould not create op\n");
  EXPECT_THAT(explanation.fix, HasSubstr("not ':'"));
  EXPECT_THAT(explanation.other_causes, ElementsAre("op-unsupported"));
}

TEST(Codes, AreReadInEachSpellingAndOnlyWhereTheyAreCodes) {
  const auto numbers = [](std::string_view line) {
    std::vector<std::string> found;
    for (const Code& code : DecodeCodes(line))
      found.push_back(fmt::format("{} {}", code.family, code.number));
    return found;
  };
  EXPECT_THAT(numbers("err 0x138d, error: 14001, Error code: 6031"),
              ElementsAre("QNN 5005", "QNN 14001", "QNN 6031"));
  EXPECT_THAT(numbers("got 0x80000406 and error -2147482289"),
              ElementsAre("FastRPC 0x80000406", "FastRPC 0x8000054f"));
  EXPECT_THAT(numbers("Error 0x72: remote_handle64_open"), ElementsAre("FastRPC 0x72"));
  EXPECT_THAT(numbers("pid 1007 at line 5000: Error 0x2: fopen, error 99999999999999999999"),
              ElementsAre());
}

TEST(Lines, AreNumberedAsAnEditorNumbersThem) {
  EXPECT_THAT(Lines("a\r\n\r\nb\rc\n\x1b]0;title\ad\x1b[\ne"),
              ElementsAre("1 a", "3 b", "4 c", "5 d", "6 e"));
}

TEST(Lines, KeepUtf16ThatHoldsTheBytesOfLineEnds) {
  using namespace std::string_view_literals;
  // U+4E0A, U+4E0D and U+1F600.
  EXPECT_THAT(Lines("\xff\xfe\x0a\x4e\x0d\x4e!\0\x3d\xd8\x00\xde\n\0"sv), ElementsAre("1 上不!😀"));
}

}  // namespace
}  // namespace hexkiln::doctor
