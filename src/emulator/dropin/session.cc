#include "emulator/dropin/session.h"

#include "fastrpc/error_codes.h"

namespace hexkiln::emulator {
namespace {

// The limits of src/fastrpc_apps_user.c in qualcomm/fastrpc.
constexpr int kMinStackBytes = 16 << 10;
constexpr int kMaxStackBytes = 8 << 20;
constexpr int kMaxPriority = 255;

std::optional<SharedBuffers::Route> RouteFor(int map_flags) {
  using enum SharedBuffers::Route;
  switch (map_flags) {
    case FASTRPC_MAP_STATIC:
      return kArgument;
    case FASTRPC_MAP_FD:
      return kMmapGet;
    case FASTRPC_MAP_FD_DELAYED:
      return kMmap;
    case FASTRPC_MAP_FD_NOMAP:
      return kNone;
    default:
      return std::nullopt;
  }
}

Code NotRpcmem(int fd) {
  return Refuse(AEE_EBADPARM, "descriptor {} is not rpcmem; a device can map only a dma-buf", fd);
}

Code NotOpen(uint64_t handle) { return Refuse(AEE_EBADHANDLE, "{:#x} is not open", handle); }

}  // namespace

Session::Session(const target::Soc& soc, Options options, CpuAccess cpu_access)
    : soc_(soc),
      timing_(AnnouncedTimingFor(soc)),
      options_(std::move(options)),
      cpu_access_(cpu_access) {}

template <class Work>
Code Session::WithProcess(Work work) {
  if (!process_ && !skels_.empty()) {
    return Refuse(AEE_ENOSUCH, "the DSP process is gone until every handle is closed: {}",
                  end_reason_);
  }
  if (!process_) {
    process_ = std::make_unique<Process>(soc_, timing_, options_, thread_parameters_, cpu_access_);
    process_started_us_ = now_us_;
  }
  try {
    process_->Idle(now_us_ - (process_started_us_ + process_->now_us()));
    const Code code = work(*process_);
    now_us_ = std::max<double>(now_us_, process_started_us_ + process_->now_us());
    if (process_->crashed()) End(process_->machine().stop()->ToText());
    return code;
  } catch (const std::exception& error) {
    End(error.what());  // it was left in the middle of something
    throw;
  }
}

void Session::End(std::string reason) {
  process_.reset();
  end_reason_ = std::move(reason);
}

void Session::Kill(std::string reason) {
  const std::scoped_lock lock(mutex_);
  End(std::move(reason));
}

Code Session::SetUnsigned(bool enable) {
  const std::scoped_lock lock(mutex_);
  if (process_ && enable != unsigned_) {
    return Refuse(AEE_EALREADYLOADED, "the type of a running DSP process cannot change");
  }
  unsigned_ = enable;
  return AEE_SUCCESS;
}

bool Session::is_unsigned() {
  const std::scoped_lock lock(mutex_);
  return unsigned_;
}

Code Session::SetThreadParameters(int priority, int stack_bytes) {
  const std::scoped_lock lock(mutex_);
  if (priority == -1) priority = thread_parameters_.priority;
  if (stack_bytes == -1) stack_bytes = thread_parameters_.stack_bytes;
  if (priority < 1 || priority > kMaxPriority) {
    return Refuse(AEE_EBADPARM, "the priority {} is not 1 to {}", priority, kMaxPriority);
  }
  if (stack_bytes < kMinStackBytes || stack_bytes > kMaxStackBytes) {
    return Refuse(AEE_EBADPARM, "a stack of {} bytes is not 16 KiB to 8 MiB", stack_bytes);
  }
  thread_parameters_ = {priority, stack_bytes};
  return AEE_SUCCESS;
}

Code Session::Open(const Uri& uri, uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  if (!unsigned_) {
    return Refuse(fastrpc::OnDsp(AEE_EUNABLETOLOAD),
                  "{}: a signed process loads only signed libraries; send "
                  "DSPRPC_CONTROL_UNSIGNED_MODULE before the first open",
                  uri.library);
  }
  const bool was_running = process_ != nullptr;
  Skel skel;
  const Code code = WithProcess([&](Process& process) { return process.Open(uri, skel); });
  if (code == AEE_SUCCESS) {
    skels_[handle] = skel;
  } else if (!was_running) {
    process_.reset();
  }
  return code;
}

Code Session::Invoke(uint64_t handle, uint32_t scalars, remote_arg* args) {
  const std::scoped_lock lock(mutex_);
  const auto skel = skels_.find(handle);
  if (skel == skels_.end()) return NotOpen(handle);
  return WithProcess([&](Process& process) { return process.Invoke(skel->second, scalars, args); });
}

Code Session::Close(uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  const auto skel = skels_.extract(handle);
  if (skel.empty()) return NotOpen(handle);
  // The last skel's close method is never called: the host just ends the process.
  if (skels_.empty()) process_.reset();
  if (!process_) return AEE_SUCCESS;
  return WithProcess([&](Process& process) { return process.Close(skel.mapped()); });
}

Code Session::Map(int fd, size_t bytes, int flags) {
  const std::shared_ptr<HostBuffer> rpcmem = RpcmemWithFd(fd);
  if (!rpcmem) return NotRpcmem(fd);
  if (bytes == 0 || bytes > rpcmem->bytes()) {
    return Refuse(AEE_EBADPARM, "descriptor {} has {} bytes, not {}", fd, rpcmem->bytes(), bytes);
  }
  const std::optional<SharedBuffers::Route> route = RouteFor(flags);
  if (!route) return Refuse(AEE_EBADPARM, "{:#x} is no fastrpc_map_flags", flags);

  const std::scoped_lock lock(mutex_);
  return WithProcess([&](Process& process) { return process.Map(rpcmem, bytes, *route); });
}

Code Session::Unmap(int fd) {
  const std::scoped_lock lock(mutex_);
  if (!process_) return Refuse(AEE_ENOSUCHMAP, "there is no DSP process, so nothing is mapped");
  return WithProcess([&](Process& process) { return process.Unmap(fd); });
}

Code Session::Sync(int fd, uint64_t flags) {
  const std::shared_ptr<HostBuffer> rpcmem = RpcmemWithFd(fd);
  if (!rpcmem) return NotRpcmem(fd);
  constexpr uint64_t kDirections = HEXKILN_SYNC_READ | HEXKILN_SYNC_WRITE;
  if ((flags & kDirections) == 0 || (flags & ~(kDirections | HEXKILN_SYNC_END)) != 0) {
    return Refuse(AEE_EBADPARM, "{:#x} are not the flags of a buffer's synchronisation", flags);
  }
  const std::scoped_lock lock(mutex_);
  // Only invalidating before a read and cleaning after a write have anything to do.
  const bool ends = (flags & HEXKILN_SYNC_END) != 0;
  if ((flags & (ends ? HEXKILN_SYNC_WRITE : HEXKILN_SYNC_READ)) != 0) {
    now_us_ = now_us_ + rpcmem->bytes() / timing_.rpc.host_maintenance_gb_per_s / 1e3;
  }
  if (!process_) return AEE_SUCCESS;
  return WithProcess([&](Process& process) { return process.NoteCpuAccess(fd, flags); });
}

}  // namespace hexkiln::emulator
