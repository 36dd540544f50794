// Stands where a device's libcdsprpc.so.1 would, and writes down what it is asked.
#include <fmt/ranges.h>

#include <cstdlib>

#pragma GCC visibility push(default)
#include "hexkiln/fastrpc/remote.h"
#include "hexkiln/fastrpc/rpcmem.h"

std::string& RecordedCalls() {
  static std::string calls;
  return calls;
}

template <class... Args>
static int Record(fmt::format_string<Args...> format, Args&&... args) {
  RecordedCalls() += fmt::format(format, std::forward<Args>(args)...) + "\n";
  return 0;
}

int remote_session_control(uint32_t request, void* data, uint32_t size) {
  const int* words = static_cast<const int*>(data);
  return Record("session request {}: {}", request, fmt::join(words, words + size / 4, " "));
}

int remote_handle64_control(remote_handle64 handle, uint32_t request, void* data, uint32_t size) {
  const int* words = static_cast<const int*>(data);
  return Record("request {} on {}: {}", request, handle, fmt::join(words, words + size / 4, " "));
}

// VTCM in two pages, and other bits set beside the architecture.
int remote_handle_control(uint32_t request, void* data, uint32_t) {
  constexpr uint32_t kAttributes[] = {1, 1, 0, 4, 4 << 20, 2, 0x8c68};
  auto* query = static_cast<remote_dsp_capability*>(data);
  if (request != DSPRPC_GET_DSP_INFO || query->domain != CDSP_DOMAIN_ID) return AEE_EBADPARM;
  query->capability = kAttributes[query->attribute_ID];
  return 0;
}

int remote_handle64_open(const char* uri, remote_handle64* handle) {
  *handle = 7;
  return Record("open {}", uri);
}

int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg*) {
  Record("invoke {:#x} on {}", scalars, handle);
  return AEE_ECONNRESET;
}

int remote_handle64_close(remote_handle64 handle) { return Record("close {}", handle); }

void* rpcmem_alloc(int heap, uint32_t flags, int size) {
  Record("allocate {} from heap {} with flags {}", size, heap, flags);
  return std::malloc(size);
}

void rpcmem_free(void* buffer) {
  Record("free");
  std::free(buffer);
}

int rpcmem_to_fd(void*) { return -2; }

int fastrpc_mmap(int domain, int fd, void*, int offset, size_t size, int flags) {
  return Record("map {} bytes of {} at {} in domain {} with flags {}", size, fd, offset, domain,
                flags);
}

int fastrpc_munmap(int domain, int fd, void*, size_t size) {
  return Record("unmap {} bytes of {} in domain {}", size, fd, domain);
}
#pragma GCC visibility pop
