// A FastRPC session: one emulated DSP, the process on it, and its modelled clock. Thread-safe; the
// calls of several host threads run one after another.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "emulator/dropin/abi.h"
#include "emulator/dropin/process.h"

namespace hexkiln::emulator {

class Session {
 public:
  Session(const target::Soc& soc, Options options, CpuAccess cpu_access);

  const target::Soc& soc() const { return soc_; }
  const Timing& timing() const { return timing_; }
  double now_us() const { return now_us_; }

  // ---- Settings for the next process.

  Code SetUnsigned(bool enable);
  bool is_unsigned();
  // -1 keeps a value.
  Code SetThreadParameters(int priority, int stack_bytes);

  // ---- Skels. The first to open starts the process, and the last to close ends it.

  Code Open(const Uri& uri, uint64_t handle);
  Code Invoke(uint64_t handle, uint32_t scalars, remote_arg* args);
  Code Close(uint64_t handle);

  // ---- Shared memory.

  Code Map(int fd, size_t bytes, int flags);
  Code Unmap(int fd);
  Code Sync(int fd, uint64_t flags);

  // Ends the process. Calls fail with `reason` until every handle has been closed.
  void Kill(std::string reason);

 private:
  // Runs `work` on the process, which is started if there is none, and notes a crash.
  template <class Work>
  Code WithProcess(Work work);
  void End(std::string reason);

  const target::Soc& soc_;
  const Timing timing_;
  const Options options_;
  const CpuAccess cpu_access_;
  std::atomic<double> now_us_ = 0;

  std::mutex mutex_;
  bool unsigned_ = false;
  ThreadParameters thread_parameters_;
  std::unique_ptr<Process> process_;
  double process_started_us_ = 0;
  std::map<uint64_t, Skel> skels_;  // with no process, these are what a crash has left
  std::string end_reason_;
};

}  // namespace hexkiln::emulator
