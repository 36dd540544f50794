// Any text either compiles or gets an error that says where.
#include "idl/compiler.h"
#include "support/fuzz.h"

std::vector<std::string> hexkiln::test::FuzzSeeds() {
  return {
      R"(#include "remote.idl"
#include "base.idl"
const string IDL_VERSION = "1.0.0";
module m { enum e { A, B }; typedef sequence<sequence<e, 2>> table; };
struct s { octet a, b[2][m::B]; wstring w; struct t { double d; } c; };
interface i : base { long f(in s a, rout sequence<s> b, inrout string c, in dmahandle d); };)",
      R"(#define P(a, b) a##b
#define S(x) #x
#if defined(P) && !X || 1 / 0
const int64 P(k, 1) = (~0x10 << 3) % 7 ? 'a' : 2;
#elif 1
#else
#endif
const string t = S(k1) "\x41\n"; const double d = -1.5e3 * k1; const wchar w = L'\u0041';)",
  };
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hexkiln;
  const auto read = [&](const std::filesystem::path& path) -> Result<std::optional<std::string>> {
    if (path == "x.idl") return std::string(data, data + size);
    if (path == "base.idl") return "interface base : remote_handle64 { long g(); };";
    return std::nullopt;
  };
  const Result<idl::Compilation> result = idl::Compile("x.idl", {}, read);
  if (!result) {
    const std::string& message = result.error().message;
    test::FuzzRequire(result.error().kind == ErrorKind::kBadInput, "an error blames the input");
    test::FuzzRequire(message.starts_with("x.idl:") || message.starts_with("base.idl:"),
                      "an error names its file");
  }
  return 0;
}
