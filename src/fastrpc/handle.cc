#include "fastrpc/handle.h"

#include "fastrpc/host_library.h"

namespace hexkiln::fastrpc {
namespace {

constexpr std::string_view kScheme = "file:///";

std::string_view LibraryOf(std::string_view uri) {
  if (uri.starts_with(kScheme)) uri.remove_prefix(kScheme.size());
  return uri.substr(0, uri.find('?'));
}

}  // namespace

struct Handle::Route {
  std::shared_ptr<Session> session;
  remote_handle64 handle;
};

Result<Handle> Handle::Open(std::shared_ptr<Session> session, std::string_view uri) {
  const std::string full_uri = std::string(uri) + session->uri_suffix_;
  remote_handle64 handle = 0;
  const int code = session->library_->open(full_uri.c_str(), &handle);
  HK_TRY(session->Check(code, fmt::format("opening {}", LibraryOf(uri))));
  return Handle(new Route{std::move(session), handle});
}

void Handle::Closer::operator()(Route* route) const {
  route->session->library_->close(route->handle);
  delete route;
}

int Handle::Invoke(remote_handle64 handle, uint32_t scalars, remote_arg* args) {
  const auto* route = reinterpret_cast<const Route*>(static_cast<uintptr_t>(handle));
  if (route == nullptr) return AEE_EBADHANDLE;
  return route->session->library_->invoke(route->handle, scalars, args);
}

Status Handle::RequestLatency(uint32_t mode, uint32_t latency_us) const {
  const Session& session = *route_->session;
  remote_rpc_control_latency request{.enable = mode, .latency = latency_us};
  return session.Check(session.library_->handle64_control(route_->handle, DSPRPC_CONTROL_LATENCY,
                                                          &request, sizeof request),
                       "asking for low call latency");
}

std::string SkelUri(std::string_view interface_uri, std::string_view library) {
  const size_t query = std::min(interface_uri.find('?'), interface_uri.size());
  return fmt::format("{}{}{}", kScheme, library, interface_uri.substr(query));
}

}  // namespace hexkiln::fastrpc
