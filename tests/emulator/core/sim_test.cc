// `hexkiln sim`, as a user runs it.
#include "base/file.h"
#include "support/folders.h"
#include "support/process.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Writes four bytes that no terminal filter would pass, and exits with what write returned, plus 3.
constexpr std::string_view kWriter = R"(
        { r0 = #1; r1 = ##text; r2 = #4 }
        r6 = #64
        trap0(#1)
        r3 = memw(##zero)
        r0 = add(r0,add(r3,#3))
        r6 = #93
        trap0(#1)
        .data
  text: .byte 'h', 27, 0, 255
        .bss
  zero: .word 0)";

class Sim : public testing::Test {
 protected:
  std::string Link(std::string_view code, const std::string& how = "-static") {
    Must(WriteFile(folder_ / "p.s", fmt::format(".globl _start\n_start:\n{}\n", code)));
    MustRun({"llvm-mc", "-triple=hexagon", "-mcpu=hexagonv73", "-filetype=obj", folder_ / "p.s",
             "-o", folder_ / "p.o"});
    MustRun({"ld.lld", how, folder_ / "p.o", "-o", folder_ / "a program"});
    return folder_ / "a program";
  }

  static ProcessResult Run(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {BuildDir() / "bin/hexkiln", "sim"});
    return RunProcess(arguments);
  }

  static void ExpectRefused(const std::vector<std::string>& arguments, const std::string& reason) {
    const ProcessResult result = Run(arguments);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(reason));
  }

  TempDir folder_;
};

TEST_F(Sim, PassesOnOutputAndStatus) {
  const std::string program = Link(kWriter);
  const ProcessResult plain = Run({program});
  EXPECT_EQ(plain.out, std::string("h\x1b\0\xff", 4));
  EXPECT_EQ(plain.status, 7);

  const ProcessResult json = Run({program, "--json", "--device", "emulator:sm8650"});
  EXPECT_THAT(json.out,
              AllOf(testing::StartsWith("{"), HasSubstr(R"("stdout": "h\u001b\u0000)"),
                    HasSubstr(R"("status": 7)"), HasSubstr("SM8650"), HasSubstr("modelled")));
  EXPECT_EQ(json.status, 7);
}

TEST_F(Sim, ReportsAFaultWithItsSymbol) {
  const ProcessResult result = Run({Link("call reader\nreader: nop\nr0 = memw(r0+#0)")});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("[unmapped]"), HasSubstr("<reader+0x4>: { r0 = memw(r0+#0) }")));
  EXPECT_THAT(Run({Link("r6 = #222\ntrap0(#1)")}).err, HasSubstr("r6 = 222"));
}

TEST_F(Sim, RefusesWhatIsNoStaticHexagonProgram) {
  ExpectRefused({folder_ / "missing"}, "missing");
  ExpectRefused({Link("nop", "-shared")}, "not a static program");
  ExpectRefused({folder_ / "p.s"}, "not an ELF file");
  ExpectRefused({BuildDir() / "bin/hexkiln"}, "not a Hexagon program");

  const std::string program = Link(kWriter);
  ExpectRefused({program, "--device", "npu"}, "emulator only");
  Must(WriteFile(program, std::span<const uint8_t>(Must(ReadFile(program))).first(250)));
  ExpectRefused({program}, "cut short");
}

}  // namespace
}  // namespace hexkiln::test
