// A libcdsprpc, loaded at run time. Nothing links one: a process may hold the device's and the
// emulator's at once.
#pragma once

#include <memory>
#include <optional>

#include "base/result.h"
#include "base/shared_library.h"
#include "fastrpc/device.h"
#include "hexkiln/fastrpc/emulator.h"
#include "hexkiln/fastrpc/remote.h"
#include "hexkiln/fastrpc/rpcmem.h"

namespace hexkiln::fastrpc {

struct HostLibrary {
  struct EmulatorCalls {
    decltype(&hexkiln_emulator_soc) soc;
    decltype(&hexkiln_emulator_create_session) create_session;
    decltype(&hexkiln_emulator_destroy_session) destroy_session;
    decltype(&hexkiln_emulator_last_error) last_error;
    decltype(&hexkiln_emulator_now_us) now_us;
    decltype(&hexkiln_emulator_sync_buffer) sync_buffer;
  };

  // Loads each library once and keeps it, since it has threads of its own.
  static Result<std::shared_ptr<const HostLibrary>> Load(DeviceChoice::Kind kind);

  SharedLibrary module;
  decltype(&remote_handle64_open) open;
  decltype(&remote_handle64_invoke) invoke;
  decltype(&remote_handle64_close) close;
  decltype(&remote_handle64_control) handle64_control;
  decltype(&remote_handle_control) handle_control;
  decltype(&remote_session_control) session_control;
  decltype(&rpcmem_alloc) alloc;
  decltype(&rpcmem_free) free;
  decltype(&rpcmem_to_fd) to_fd;
  decltype(&fastrpc_mmap) map;
  decltype(&fastrpc_munmap) unmap;
  std::optional<EmulatorCalls> emulator;
};

}  // namespace hexkiln::fastrpc
