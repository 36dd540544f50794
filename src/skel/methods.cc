// The methods of hexkiln_dsp.idl. The driver makes one call at a time.
#include <algorithm>

#include "hexkiln/dsp/libc.h"
#include "hexkiln/dsp/memory.h"
#include "hexkiln_dsp.h"
#include "skel/crew.h"
#include "skel/error.h"
#include "skel/resources.h"

using namespace hexkiln::skel;
using hexkiln::protocol::Region;

namespace {

constinit Resources resources;
constinit Crew crew;
constinit bool started = false;

void Stop() {
  LoadedProgram::UnloadAll();
  crew.Stop();
  resources.Release();
  started = false;
}

int Start(uint32_t vtcm_bytes, uint32_t hvx_units) {
  HK_RETURN_IF_FAILED(resources.Acquire(vtcm_bytes));
  return crew.Start(hvx_units);
}

int CheckFits(const LoadedProgram& program, uint32_t input_bytes, uint32_t output_bytes,
              uint32_t stamps) {
  const auto& header = program.header();
  if (!started) return Fail(AEE_EBADSTATE, "the skel has not been started");
  if (header.vtcm_bytes > resources.vtcm_bytes() || header.lane_count > crew.lane_count()) {
    return Fail(AEE_EBADPARM, "the program needs %u bytes of VTCM and %u threads",
                header.vtcm_bytes, header.lane_count);
  }
  if (input_bytes < header.input_bytes || output_bytes < header.output_bytes ||
      (stamps != 0 && stamps < 2 * program.task_count())) {
    return Fail(AEE_EBADPARM, "a buffer is smaller than the program needs");
  }
  return AEE_SUCCESS;
}

}  // namespace

int hexkiln_dsp_open(const char*, remote_handle64* handle) {
  *handle = 1;
  return AEE_SUCCESS;
}

int hexkiln_dsp_close(remote_handle64) { return AEE_SUCCESS; }

int hexkiln_dsp_start(remote_handle64, uint32_t vtcm_bytes, uint32_t hvx_units,
                      hexkiln_dsp_resources* granted) {
  if (started)
    return Fail(AEE_EITEMBUSY, "another copy of Hexkiln's driver is using this DSP process");
  if (const int code = Start(vtcm_bytes, hvx_units); code != AEE_SUCCESS) {
    Stop();
    return code;
  }
  started = true;
  *granted = {resources.vtcm_bytes(), crew.lane_count() - hexkiln::protocol::kFirstHvxLane};
  return AEE_SUCCESS;
}

int hexkiln_dsp_stop(remote_handle64) {
  Stop();
  return AEE_SUCCESS;
}

int hexkiln_dsp_map(remote_handle64, int32_t fd, uint32_t bytes, uint32_t* address) {
  void* memory = nullptr;
  if (const int code = HAP_mmap_get(fd, &memory, nullptr); code != 0) {
    return Fail(AEE_ENOSUCHMAP, "buffer %d is not mapped on the DSP (error %d)", fd, code);
  }
  *address = reinterpret_cast<uintptr_t>(memory);
  qurt_mem_cache_clean(*address, bytes, QURT_MEM_CACHE_INVALIDATE, QURT_MEM_DCACHE);
  return AEE_SUCCESS;
}

int hexkiln_dsp_unmap(remote_handle64, int32_t fd, uint32_t address, uint32_t bytes) {
  qurt_mem_cache_clean(address, bytes, QURT_MEM_CACHE_FLUSH_INVALIDATE, QURT_MEM_DCACHE);
  HAP_mmap_put(fd);
  return AEE_SUCCESS;
}

int hexkiln_dsp_load(remote_handle64, const uint8_t* bytes, int size, uint32_t code_address,
                     uint32_t* handle) {
  LoadedProgram* program = nullptr;
  HK_RETURN_IF_FAILED(
      LoadedProgram::Load({bytes, static_cast<size_t>(size)}, code_address, program));
  *handle = reinterpret_cast<uintptr_t>(program);
  return AEE_SUCCESS;
}

int hexkiln_dsp_unload(remote_handle64, uint32_t handle) {
  LoadedProgram* program = LoadedProgram::Find(handle);
  if (program == nullptr) return Fail(AEE_EBADPARM, "no such program is loaded");
  program->Unload();
  return AEE_SUCCESS;
}

int hexkiln_dsp_run(remote_handle64, uint32_t handle, const hexkiln_dsp_bindings* memory,
                    const uint8_t* inputs, int input_bytes, uint8_t* outputs, int output_bytes,
                    uint32_t* stamps, int stamp_count, hexkiln_dsp_report* report) {
  const uint64_t first_tick = hexkiln_timer_ticks();
  const uint64_t first_cycle = hexkiln_core_cycles();
  const LoadedProgram* program = LoadedProgram::Find(handle);
  if (program == nullptr) return Fail(AEE_EBADPARM, "no such program is loaded");
  HK_RETURN_IF_FAILED(CheckFits(*program, input_bytes, output_bytes, stamp_count));

  Run run = {.program = program,
             .stamps = stamp_count > 0 ? stamps : nullptr,
             .first_cycle = static_cast<uint32_t>(first_cycle)};
  const auto base = [&](Region region) -> uintptr_t& { return run.base[static_cast<int>(region)]; };
  base(Region::kVtcm) = resources.vtcm();
  base(Region::kWeights) = memory->weights;
  base(Region::kScratch) = memory->scratch;
  base(Region::kInputs) = reinterpret_cast<uintptr_t>(inputs);
  base(Region::kOutputs) = reinterpret_cast<uintptr_t>(outputs);
  base(Region::kProgram) = reinterpret_cast<uintptr_t>(&program->header());
  std::ranges::fill(run.failed_check, hexkiln::protocol::kNoCheck);

  HK_RETURN_IF_FAILED(resources.LockHmx());
  crew.Execute(run);
  resources.UnlockHmx();
  *report = {hexkiln_core_cycles() - first_cycle, hexkiln_timer_ticks() - first_tick,
             *std::ranges::min_element(run.failed_check)};
  return AEE_SUCCESS;
}

int hexkiln_dsp_last_error(remote_handle64, char* text, int capacity) {
  TakeLastError(text, capacity);
  return AEE_SUCCESS;
}
