#include "driver/dsp.h"

#include <map>

#include "fastrpc/error_codes.h"
#include "hexkiln_dsp.h"

namespace hexkiln::driver {
namespace {

using fastrpc::SharedBuffer;

constexpr double kTimerTicksPerMicrosecond = 19.2;

// Code for v73 runs on later generations too.
constexpr target::Arch kSkelArch = target::Arch::kV73;

Status CheckChip(const fastrpc::Session& session) {
  const std::string name = session.device().Name();
  if (const target::Soc* soc = session.device().soc; soc && soc->fp16 == target::Support::kNo) {
    return Unsupported("{} has no fp16 matrix unit, and Hexkiln does not run quantised models",
                       soc->part);
  }
  if (const target::Arch arch = session.capabilities().arch; arch < kSkelArch) {
    return Unsupported("{} is a Hexagon {}; Hexkiln needs v73 or later", name, ArchName(arch));
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<Dsp>> Dsp::Open(const fastrpc::DeviceChoice& device,
                                       const std::string& emulator_options) {
  struct Shared {
    std::unique_ptr<Dsp> dsp;
    int users = 0;
  };
  // Never destroyed, since models may outlive static objects. A Dsp stops under the same lock that
  // starts one, so that its successor finds VTCM free.
  static auto& mutex = *new std::mutex;
  static auto& open = *new std::map<std::string, Shared>;

  const std::string key = device.Name() + (device.emulated() ? " " + emulator_options : "");
  const std::lock_guard lock(mutex);
  if (!open.contains(key)) {
    std::unique_ptr<Dsp> dsp(new Dsp);
    HK_TRY(dsp->Start(device, emulator_options));
    open[key].dsp = std::move(dsp);
  }
  ++open[key].users;
  return std::shared_ptr<Dsp>(open[key].dsp.get(), [key](Dsp*) {
    const std::lock_guard lock(mutex);
    if (--open[key].users == 0) open.erase(key);
  });
}

Status Dsp::Start(const fastrpc::DeviceChoice& device, const std::string& emulator_options) {
  fastrpc::SessionOptions options = {.emulator_options = emulator_options};
  if (!ImageFile::Folder().empty()) options.search_folders = {ImageFile::Folder()};
  session_ = HK_TRY(fastrpc::Session::Open(device, options));
  HK_TRY(CheckChip(*session_));
  const std::string library = fmt::format("libhexkiln_{}_skel.so", ArchName(kSkelArch));
  skel_ = HK_TRY(fastrpc::Handle::Open(session_, fastrpc::SkelUri(hexkiln_dsp_URI, library)));

  const fastrpc::Capabilities& chip = session_->capabilities();
  hexkiln_dsp_resources granted = {};
  HK_TRY(Check(hexkiln_dsp_start(skel_->get(), chip.vtcm_bytes, chip.hvx_units, &granted),
               "starting the NPU"));
  started_ = true;
  vtcm_bytes_ = granted.vtcm_bytes;
  hvx_lanes_ = granted.hvx_lanes;
  return {};
}

Dsp::~Dsp() {
  if (started_) hexkiln_dsp_stop(skel_->get());
}

Status Dsp::Check(int code, std::string_view doing) const {
  Status status = session_->Check(code, doing);
  char reason[256] = "";
  if (!status && !fastrpc::ProcessIsGone(code) &&
      hexkiln_dsp_last_error(skel_->get(), reason, sizeof reason) == 0 && reason[0] != '\0') {
    return Failed("{}: {} (FastRPC error {})", doing, reason, fastrpc::ErrorName(code));
  }
  return status;
}

Result<SharedBuffer> Dsp::Allocate(size_t bytes) const {
  return SharedBuffer::Allocate(session_, bytes);
}

Result<Dsp::MemoryPtr> Dsp::Map(size_t bytes,
                                const std::function<void(std::span<uint8_t>)>& fill) const {
  SharedBuffer buffer = HK_TRY(Allocate(bytes));
  if (fill) {
    HK_TRY(buffer.BeginCpuAccess(SharedBuffer::Access::kWrite));
    fill(buffer.bytes());
    HK_TRY(buffer.EndCpuAccess(SharedBuffer::Access::kWrite));
  }
  uint32_t address = 0;
  HK_TRY(Check(hexkiln_dsp_map(skel_->get(), buffer.fd(), bytes, &address), "mapping a buffer"));
  return MemoryPtr(new Memory{std::move(buffer), address}, [this](const Memory* memory) {
    hexkiln_dsp_unmap(skel_->get(), memory->buffer.fd(), memory->address, memory->buffer.size());
    delete memory;
  });
}

Result<Dsp::LoadedProgram> Dsp::Load(const compiler::Program& program) {
  uint32_t handle = 0;
  const auto load = [&](uint32_t code_address) {
    return Check(hexkiln_dsp_load(skel_->get(), program.bytes.data(), std::ssize(program.bytes),
                                  code_address, &handle),
                 "loading a program");
  };
  HK_TRY(load(0));
  std::shared_ptr<const ImageFile> file;
  if (handle == 0) {
    file = HK_TRY(Within("the DSP cannot load kernels from memory, nor from a file",
                         ImageFile::Open(session_, program.image())));
    HK_TRY(load(file->code_address()));
  }
  return LoadedProgram(new uint32_t(handle), [this, file](const uint32_t* loaded) {
    hexkiln_dsp_unload(skel_->get(), *loaded);
    delete loaded;
  });
}

Result<Dsp::Outcome> Dsp::Run(const Call& call) const {
  const hexkiln_dsp_bindings bindings = {call.weights, call.scratch};
  hexkiln_dsp_report report = {};
  const double begin = session_->NowMicros();
  HK_TRY(
      Check(hexkiln_dsp_run(skel_->get(), call.program, &bindings, call.inputs.data(),
                            std::ssize(call.inputs), call.outputs.data(), std::ssize(call.outputs),
                            call.stamps.data(), std::ssize(call.stamps), &report),
            "running a program"));
  return Outcome{static_cast<double>(report.timer_ticks) / kTimerTicksPerMicrosecond,
                 session_->NowMicros() - begin, report.cycles,
                 static_cast<uint16_t>(report.failed_check)};
}

}  // namespace hexkiln::driver
