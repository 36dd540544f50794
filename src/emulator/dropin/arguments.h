// A call's arguments, as FastRPC's driver presents them to the DSP. They last as long as this does.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "emulator/core/machine.h"
#include "emulator/dropin/abi.h"
#include "emulator/dropin/rpcmem.h"

namespace hexkiln::emulator {

class Arguments {
 public:
  // What a call's handle slots hold.
  enum class Handles { kDescriptors, kOpaque };

  Arguments(Machine& machine, uint32_t scalars, remote_arg* args)
      : machine_(machine), scalars_(scalars), args_(args, REMOTE_SCALARS_LENGTH(scalars)) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  // On the host: rpcmem is shared, and all else is copied.
  Code Stage(Handles handles);
  uint32_t address() const { return array_; }
  // The rpcmem among them, by descriptor.
  const std::map<int, std::shared_ptr<HostBuffer>>& shared() const { return shared_; }
  // What the host spends on copies and cache maintenance, both ways.
  double HostMicros() const;

  // On the DSP, around the method. Copied outputs come back only if it succeeded.
  void Enter(Thread& thread) const;
  void Leave(Thread& thread, bool succeeded) const;

 private:
  struct Buffer {
    uint32_t address = 0;  // null if it is empty
    uint32_t bytes = 0;
    bool copied = false;
  };

  bool IsOutput(size_t index) const { return index >= REMOTE_SCALARS_INBUFS(scalars_); }
  size_t BufferCount() const {
    return REMOTE_SCALARS_INBUFS(scalars_) + REMOTE_SCALARS_OUTBUFS(scalars_);
  }

  Code StageBuffer(size_t index);
  Result<uint32_t> Copy(std::string name, const void* contents, uint32_t bytes);
  Result<uint32_t> Share(std::string name, const HostBuffer& buffer, uint32_t offset,
                         uint32_t bytes);
  Code StageDescriptor(int fd);

  Machine& machine_;
  uint32_t scalars_;
  std::span<remote_arg> args_;
  uint32_t array_ = 0;
  std::vector<Buffer> buffers_;
  std::map<int, std::shared_ptr<HostBuffer>> shared_;
  uint64_t copied_bytes_ = 0;

  // Made for this call.
  std::vector<uint32_t> heap_blocks_;
  std::vector<uint32_t> mappings_;
  std::vector<int> descriptors_;
};

}  // namespace hexkiln::emulator
