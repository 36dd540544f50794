// hexkiln-finish-skel: the post-link step of hexkiln_add_skel.
#include "base/file.h"
#include "base/text.h"
#include "fastrpc/skel_check/skel_check.h"

namespace hexkiln::fastrpc {
namespace {

Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2) return BadInput("usage: LINKED.so OUTPUT.so [EXTRA_IMPORT...]");
  const std::string& output = arguments[1];
  const std::span extra_imports = std::span(arguments).subspan(2);
  std::vector<uint8_t> linked = HK_TRY(ReadFile(arguments[0]));
  return WriteFile(output, HK_TRY(Within(output, FinishSkel(std::move(linked), extra_imports))));
}

}  // namespace
}  // namespace hexkiln::fastrpc

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const hexkiln::Status status = hexkiln::fastrpc::Run({argv + 1, argv + argc});
  if (!status) fmt::println(stderr, "error: {}", hexkiln::Printable(status.error().message, "\n"));
  return status ? 0 : 1;
}
