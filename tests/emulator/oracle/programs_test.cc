// Compiled C against QEMU.
#include <gmock/gmock.h>

#include "base/file.h"
#include "base/text.h"
#include "emulator/oracle/qemu.h"
#include "emulator/sim/program.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

class Programs : public QemuTest {
 protected:
  void ExpectSameOutput(std::string_view flags) {
    const std::string object = folder_ / "workloads.o";
    std::vector<std::string> compile = {"clang",
                                        "--target=hexagon-unknown-none-elf",
                                        "-ffreestanding",
                                        "-c",
                                        "-o",
                                        object,
                                        SourceDir() / "tests/emulator/oracle/workloads.c"};
    for (const std::string_view flag : Split(flags, ' ')) compile.emplace_back(flag);
    MustRun(compile);
    MustRun({"ld.lld", "-static", object, HEXKILN_DSP_RUNTIME, "-o", program_});

    std::string ours;
    const emulator::ProgramEnd end =
        Must(emulator::RunProgram(Must(ReadFile(program_)), *Must(target::FindSoc("SM8550")), {},
                                  [&](int /*stream*/, std::span<const uint8_t> bytes) {
                                    ours.append(bytes.begin(), bytes.end());
                                    return true;
                                  }));
    EXPECT_EQ(end.status, 0);
    EXPECT_THAT(ours, ::testing::MatchesRegex("([0-9a-f]{16}\n)+"));
    EXPECT_EQ(ours, MustRun({qemu, program_}));
  }

  TempDir folder_;
  std::string program_ = folder_ / "workloads";
};

TEST_F(Programs, SlowUnoptimisedMatchesQemu) { ExpectSameOutput("-mv73 -O0"); }

TEST_F(Programs, SlowOptimisedMatchesQemu) { ExpectSameOutput("-mv73 -O2"); }

// The threshold keeps clang from calling routines that save registers, which no library here has.
TEST_F(Programs, SlowSmallMatchesQemu) {
  ExpectSameOutput("-mv68 -Os -mllvm -spill-func-threshold-Os=99");
}

TEST_F(Programs, SlowVectorisedMatchesQemu) {
  ExpectSameOutput("-mv73 -O2 -mhvx -mhvx-length=128B -fvectorize");
  EXPECT_THAT(MustRun({"llvm-objdump", "-d", program_}), ::testing::HasSubstr("vmem("));
}

}  // namespace
}  // namespace hexkiln::test
