// The last step of building a skel. A device reports every reason for refusing one as 0x80000406,
// so the build looks for each of them and says which it is.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace hexkiln::fastrpc {

// Takes what lld linked with `-rpath`, and puts DT_HEXAGON_VER, which lld cannot write, in the
// place of that entry. The error lists every broken rule, a line each. `extra_imports` are allowed
// besides the known ones.
Result<std::vector<uint8_t>> FinishSkel(std::vector<uint8_t> image,
                                        std::span<const std::string> extra_imports = {});

}  // namespace hexkiln::fastrpc
