// hexkiln-idl: the IDL compiler for hexkiln_add_idl. The `hexkiln` command cannot serve, since it
// is built from generated code.
#include "base/file.h"
#include "base/text.h"
#include "idl/compiler.h"

namespace hexkiln::idl {
namespace {

std::string MakefileWord(const std::filesystem::path& path) {
  std::string word;
  for (const char c : std::filesystem::absolute(path).string()) {
    if (c == ' ' || c == '#') word += '\\';
    if (c == '$') word += '$';
    word += c;
  }
  return word;
}

Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) return BadInput("usage: X.idl OUTPUT_DIR DEPFILE [INCLUDE_DIR...]");
  const Options options{arguments[1], {arguments.begin() + 3, arguments.end()}};
  const Compilation compilation = HK_TRY(CompileToFiles(arguments[0], options));
  std::string rule = MakefileWord(compilation.header.path) + ":";
  for (const std::string& source : compilation.sources) rule += " " + MakefileWord(source);
  return WriteFile(arguments[2], rule + "\n");
}

}  // namespace
}  // namespace hexkiln::idl

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const hexkiln::Status status = hexkiln::idl::Run({argv + 1, argv + argc});
  if (!status) fmt::println(stderr, "{}", hexkiln::Printable(status.error().message));
  return status ? 0 : 1;
}
