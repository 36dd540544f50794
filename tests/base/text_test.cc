#include "base/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace hexkiln {
namespace {

TEST(Text, TrimsAndSplits) {
  EXPECT_EQ(Trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(Trim("  "), "");
  EXPECT_THAT(Split(";a;;b", ';'), testing::ElementsAre("", "a", "", "b"));
}

TEST(Text, ParsesOnlyWholeNumbersThatFit) {
  EXPECT_EQ(ParseNumber("42"), 42);
  EXPECT_EQ(ParseNumber<int>("-7"), -7);
  EXPECT_EQ(ParseNumber<uint8_t>("fF", 16), 255);
  for (const char* text : {"", " 1", "1k", "-1", "256"}) {
    EXPECT_EQ(ParseNumber<uint8_t>(text), std::nullopt) << text;
  }
}

TEST(Text, PrintableKeepsTextAndEscapesControlCodes) {
  EXPECT_EQ(Printable("größe 模型"), "größe 模型");
  EXPECT_EQ(Printable("\x1b[2J\r\n", "\n"), "\\x1b[2J\\x0d\n");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");  // C1 control sequence introducer
  EXPECT_EQ(Printable("\xc0\xaf"), "\\xc0\\xaf");  // overlong
  EXPECT_EQ(Printable("\xe6\xa8"), "\\xe6\\xa8");  // cut short
}

}  // namespace
}  // namespace hexkiln
