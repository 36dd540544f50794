#include "base/file.h"

#include "support/folders.h"
#include "support/results.h"

namespace hexkiln {
namespace {

using test::Must;

TEST(File, ReadsWhatWasWrittenAndLeavesNoDraft) {
  const test::TempDir dir;
  Must(WriteFile(dir / "a", "old contents"));
  Must(WriteFile(dir / "a", "new"));
  EXPECT_THAT(Must(ReadFile(dir / "a")), testing::ElementsAre('n', 'e', 'w'));
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(dir.path())), 1);
}

TEST(File, ReadsFilesThatMisstateTheirSize) {
  EXPECT_FALSE(Must(ReadFile("/proc/self/status")).empty());
  EXPECT_ERROR(ReadFile("/proc/self/status", 8), "larger than the limit");
}

TEST(File, NamesTheCause) {
  const test::TempDir dir;
  Must(WriteFile(dir / "a", "12345"));
  EXPECT_EQ(Must(ReadFile(dir / "a", 5)).size(), 5);
  EXPECT_ERROR(ReadFile(dir / "a", 4), "larger than the limit of 4 bytes");
  EXPECT_ERROR(ReadFile(dir / "b"), "No such file");
  EXPECT_ERROR(ReadFile(dir.path()), "not a regular file");
  EXPECT_ERROR(WriteFile(dir / "b" / "c", ""), "No such file");
}

}  // namespace
}  // namespace hexkiln
