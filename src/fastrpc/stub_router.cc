// The three functions that a generated stub calls, for a module that links no libcdsprpc. They are
// hidden, so they neither export FastRPC's names nor take another module's calls.
#include "fastrpc/handle.h"

int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg* args) {
  return hexkiln::fastrpc::Handle::Invoke(handle, scalars, args);
}

// A URI does not say which library is meant, so only a Handle opens and closes.
int remote_handle64_open(const char*, remote_handle64*) { return AEE_EUNSUPPORTEDAPI; }
int remote_handle64_close(remote_handle64) { return AEE_EUNSUPPORTEDAPI; }
