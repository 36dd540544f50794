#pragma once

namespace hexkiln {

// "major.minor.patch".
const char* Version();

}  // namespace hexkiln
