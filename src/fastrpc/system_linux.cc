#include <linux/dma-buf.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "fastrpc/system.h"
#include "hexkiln/fastrpc/emulator.h"

namespace hexkiln::fastrpc {

static_assert(HEXKILN_SYNC_READ == DMA_BUF_SYNC_READ);
static_assert(HEXKILN_SYNC_WRITE == DMA_BUF_SYNC_WRITE);
static_assert(HEXKILN_SYNC_START == DMA_BUF_SYNC_START);
static_assert(HEXKILN_SYNC_END == DMA_BUF_SYNC_END);

void SetVariable(const char* name, const std::string& value) {
  if (value.empty()) {
    unsetenv(name);
  } else {
    setenv(name, value.c_str(), /*replace=*/1);
  }
}

Result<SharedLibrary> OpenSystemLibrary() {
  // Distributions keep the plain name for the development package; vendor images have only it.
  Result<SharedLibrary> versioned = SharedLibrary::Open("libcdsprpc.so.1");
  if (versioned) return versioned;
  Result<SharedLibrary> plain = SharedLibrary::Open("libcdsprpc.so");
  if (plain) return plain;
  return Failed("{}; {}", versioned.error().message, plain.error().message);
}

Status SyncDmaBuffer(int fd, uint64_t flags) {
  dma_buf_sync request{.flags = flags};
  while (ioctl(fd, DMA_BUF_IOCTL_SYNC, &request) != 0) {
    if (errno != EINTR && errno != EAGAIN) {
      return Failed("DMA_BUF_IOCTL_SYNC failed: {}", std::generic_category().message(errno));
    }
  }
  return {};
}

}  // namespace hexkiln::fastrpc
