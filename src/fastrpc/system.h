// What this layer needs from the operating system.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "base/shared_library.h"

namespace hexkiln::fastrpc {

// An empty value unsets the environment variable.
void SetVariable(const char* name, const std::string& value);

// The FastRPC library that came with the device.
Result<SharedLibrary> OpenSystemLibrary();

// Cache maintenance for a whole dma-buf; `flags` are HEXKILN_SYNC_*.
Status SyncDmaBuffer(int fd, uint64_t flags);

}  // namespace hexkiln::fastrpc
