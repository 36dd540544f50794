// Hexkiln's skel on one DSP. A process has all of VTCM or none, so all its models share one.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "compiler/program.h"
#include "driver/image_file.h"
#include "fastrpc/handle.h"
#include "fastrpc/shared_buffer.h"

namespace hexkiln::driver {

// Hold mutex() for each call, and while destroying what the calls return.
class Dsp {
 public:
  // Mapped for as long as it lives.
  struct Memory {
    fastrpc::SharedBuffer buffer;
    uint32_t address;
  };
  using MemoryPtr = std::shared_ptr<const Memory>;

  // A handle, which unloads the program when its last copy goes.
  using LoadedProgram = std::shared_ptr<const uint32_t>;

  struct Call {
    uint32_t program;
    uint32_t weights;
    uint32_t scratch;
    std::span<const uint8_t> inputs;
    std::span<uint8_t> outputs;
    std::span<uint32_t> stamps;
  };

  struct Outcome {
    double dsp_us;
    double total_us;
    uint64_t cycles;
    uint16_t failed_check;
  };

  // Gives the same Dsp for the same arguments, while anyone holds it.
  static Result<std::shared_ptr<Dsp>> Open(const fastrpc::DeviceChoice& device,
                                           const std::string& emulator_options);
  ~Dsp();

  std::mutex& mutex() { return mutex_; }
  target::Arch arch() const { return session_->capabilities().arch; }
  uint32_t vtcm_bytes() const { return vtcm_bytes_; }
  uint32_t hvx_lanes() const { return hvx_lanes_; }
  bool modelled() const { return session_->modelled(); }

  // For a call's inputs and outputs, whose caches FastRPC maintains.
  Result<fastrpc::SharedBuffer> Allocate(size_t bytes) const;

  // The host writes it only through `fill`, if that is set.
  Result<MemoryPtr> Map(size_t bytes, const std::function<void(std::span<uint8_t>)>& fill) const;

  Result<LoadedProgram> Load(const compiler::Program& program);
  Result<Outcome> Run(const Call& call) const;

 private:
  Dsp() = default;
  Status Start(const fastrpc::DeviceChoice& device, const std::string& emulator_options);
  Status Check(int code, std::string_view doing) const;

  std::mutex mutex_;
  std::shared_ptr<fastrpc::Session> session_;
  std::optional<fastrpc::Handle> skel_;
  bool started_ = false;
  uint32_t vtcm_bytes_ = 0;
  uint32_t hvx_lanes_ = 0;
};

}  // namespace hexkiln::driver
