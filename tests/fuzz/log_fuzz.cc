#include "base/text.h"
#include "doctor/causes.h"
#include "doctor/logs/explain.h"
#include "support/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hexkiln;
  const std::string_view log(reinterpret_cast<const char*>(data), size);
  const doctor::Explanation whole = doctor::ExplainText(log);
  test::FuzzRequire(doctor::FindCause(whole.cause) != nullptr, "the cause is a known one");
  const std::string text = Render(whole);
  test::FuzzRequire(Printable(text, "\n") == text, "the report holds no control code");

  doctor::LogReader reader;
  const size_t piece = 1 + size % 7;
  for (size_t at = 0; at < size; at += piece) reader.Feed(log.substr(at, piece));
  test::FuzzRequire(Render(reader.Finish()) == text, "where the log is cut changes nothing");
  return 0;
}

std::vector<std::string> hexkiln::test::FuzzSeeds() {
  const std::string log =
      "\x1b[31mfopen failed for libdemo_skel.so\x1b[0m\r\nError 0x80000406, err 14001\n"
      "\x1b]0;title\afind library=libcdsprpc.so [0]\rSuccessfully opened file libdemo_skel.so\n";
  std::string wide = "\xff\xfe";
  for (const char c : log) wide += {c, '\0'};
  return {log, wide, wide.substr(3), std::string(16'300, 'x') + log};
}
