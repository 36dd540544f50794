#include "base/version.h"

namespace hexkiln {

const char* Version() { return HEXKILN_VERSION; }

}  // namespace hexkiln
