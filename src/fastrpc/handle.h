// A skel, open on a session's DSP.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/result.h"
#include "fastrpc/session.h"
#include "hexkiln/fastrpc/remote.h"

namespace hexkiln::fastrpc {

class Handle {
 public:
  // `uri` has no domain: it is a generated header's X_URI, or what SkelUri returns.
  static Result<Handle> Open(std::shared_ptr<Session> session, std::string_view uri);

  // For the methods of a generated stub that is linked with hexkiln_stub_router. It is not the
  // library's own handle, and the stub's X_open and X_close have no use with it.
  remote_handle64 get() const { return reinterpret_cast<uintptr_t>(route_.get()); }

  // A call without a stub. Give the result to Session::Check.
  int Invoke(uint32_t scalars, remote_arg* args) const { return Invoke(get(), scalars, args); }
  static int Invoke(remote_handle64 handle, uint32_t scalars, remote_arg* args);

  // Best effort, as many libraries refuse it; `mode` is a remote_rpc_latency_flags.
  Status RequestLatency(uint32_t mode, uint32_t latency_us) const;

 private:
  struct Route;
  struct Closer {
    void operator()(Route* route) const;
  };

  explicit Handle(Route* route) : route_(route) {}

  std::unique_ptr<Route, Closer> route_;
};

// An interface's URI with another library in it, such as the skel for one architecture.
std::string SkelUri(std::string_view interface_uri, std::string_view library);

}  // namespace hexkiln::fastrpc
