// The exported functions that open, call and close skels, and map memory for them.
#include "emulator/dropin/domains.h"

namespace hexkiln::emulator {
namespace {

template <class Handle>
Code Open(const char* text, Handle* handle) {
  if (text == nullptr || handle == nullptr) return Refuse(AEE_EBADPARM, "an argument is null");
  const Result<Uri> uri = Uri::Parse(text);
  if (!uri) return Refuse(AEE_EBADPARM, "{}", uri.error().message);
  // The 32-bit interface is older than domains, and means the library's own.
  if (!uri->domain && sizeof(Handle) == sizeof(remote_handle64)) {
    return Refuse(AEE_EBADPARM, "the URI '{}' names no domain; append {}", text, CDSP_DOMAIN);
  }
  if (uri->domain.value_or("cdsp") != "cdsp") {
    return Refuse(AEE_EINVALIDDEVICE, "only the domain cdsp is emulated, not '{}'", *uri->domain);
  }

  std::shared_ptr<Session> session;
  const int64_t domain = EffectiveDomain(uri->session);
  HK_RETURN_IF_REFUSED(FindSession(domain, session));
  const uint64_t number = AddHandle({static_cast<int>(domain), session});
  const Code code = session->Open(*uri, number);
  if (code == AEE_SUCCESS) {
    *handle = number;
  } else {
    RemoveHandle(number);
  }
  return code;
}

// Domain -1 is the calling thread's, which can only be the compute DSP.
Code FindMappingSession(int domain, std::shared_ptr<Session>& session) {
  return FindSession(domain == -1 ? CDSP_DOMAIN_ID : domain, session);
}

}  // namespace
}  // namespace hexkiln::emulator

using namespace hexkiln::emulator;

int remote_handle64_open(const char* uri, remote_handle64* handle) {
  return Guarded([&] { return Open(uri, handle); });
}

int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg* args) {
  return Guarded([&] {
    OpenHandle open;
    HK_RETURN_IF_REFUSED(FindHandle(handle, open));
    if (args == nullptr && REMOTE_SCALARS_LENGTH(scalars) > 0) {
      return Refuse(AEE_EBADPARM, "the scalars {:#010x} need arguments, but they are null",
                    scalars);
    }
    return open.session->Invoke(handle, scalars, args);
  });
}

int remote_handle64_close(remote_handle64 handle) {
  return Guarded([&] {
    OpenHandle open;
    HK_RETURN_IF_REFUSED(FindHandle(handle, open));
    RemoveHandle(handle);
    return open.session->Close(handle);
  });
}

int remote_handle_open(const char* uri, remote_handle* handle) {
  return Guarded([&] { return Open(uri, handle); });
}

int remote_handle_invoke(remote_handle handle, uint32_t scalars, remote_arg* args) {
  return remote_handle64_invoke(handle, scalars, args);
}

int remote_handle_close(remote_handle handle) { return remote_handle64_close(handle); }

int fastrpc_mmap(int domain, int fd, void* /*address*/, int offset, size_t size, int flags) {
  return Guarded([&] {
    if (offset != 0) return Refuse(AEE_EBADPARM, "the offset of a mapping must be 0");
    std::shared_ptr<Session> session;
    HK_RETURN_IF_REFUSED(FindMappingSession(domain, session));
    return session->Map(fd, size, flags);
  });
}

int fastrpc_munmap(int domain, int fd, void* /*address*/, size_t /*size*/) {
  return Guarded([&] {
    std::shared_ptr<Session> session;
    HK_RETURN_IF_REFUSED(FindMappingSession(domain, session));
    return session->Unmap(fd);
  });
}
