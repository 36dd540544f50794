// What a skel may import from an unsigned DSP process.
#pragma once

#include <string_view>

namespace hexkiln::fastrpc {

enum class Availability {
  kUnknown,
  kSometimes,  // must be imported weakly
  kAlways,
};

Availability AvailabilityOf(std::string_view symbol);

}  // namespace hexkiln::fastrpc
