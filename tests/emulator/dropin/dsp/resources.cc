// Probes of power votes, VTCM, the HMX lock and time.
#include "hexkiln/dsp/clock.h"
#include "hexkiln/dsp/compute_resource.h"
#include "hexkiln/dsp/libc.h"
#include "hexkiln/dsp/power.h"
#include "probe.h"

namespace {

constexpr uint32_t kMebibyte = 1 << 20;
int client;

int PowerHmx(bool on) {
  HAP_power_request_t request = {};
  request.type = HAP_POWER_SET_HMX;
  request.power_up = on;
  return HAP_power_set(&client, &request);
}

struct Grant {
  uint32_t context = 0;
  volatile uint8_t* base = nullptr;
  uint32_t bytes = 0;
};

Grant Acquire(uint32_t bytes, uint32_t min_bytes = 0, bool hmx = true, bool cached = false) {
  compute_res_attr_t attributes;
  compute_resource_attr_init(&attributes);
  compute_resource_attr_set_vtcm_param_v2(&attributes, bytes, 0, min_bytes);
  compute_resource_attr_set_hmx_param(&attributes, hmx);
  compute_resource_attr_set_cache_mode(&attributes, cached);
  Grant grant{compute_resource_acquire(&attributes, 100)};
  void* base = nullptr;
  compute_resource_attr_get_vtcm_ptr_v2(&attributes, &base, &grant.bytes);
  grant.base = static_cast<uint8_t*>(base);
  return grant;
}

uint32_t locked_context;

int LockNew() {
  PowerHmx(true);
  locked_context = Acquire(0).context;
  return compute_resource_hmx_lock(locked_context);
}

}  // namespace

// The argument is the request's type and, for DCVS, the corner.
PROBE(Vote) {
  const uint32_t* words = &At<uint32_t>(args[0]);
  HAP_power_request_t request = {};
  request.type = words[0];
  request.dcvs_v3.set_core_corners = 1;
  request.dcvs_v3.core.target = words[1];
  return HAP_power_set(&client, &request);
}

PROBE(DropVotes) { return HAP_power_destroy_client(&client); }

PROBE(GiveMhz) {
  const uint64_t cycles = hexkiln_core_cycles();
  const uint64_t ticks = hexkiln_timer_ticks();
  const uint64_t micros = HAP_perf_get_time_us();
  qurt_sleep(10'000);
  At<uint32_t>(args[0]) = (hexkiln_core_cycles() - cycles) / 10'000;
  CHECK((hexkiln_timer_ticks() - ticks) / 1000 == HEXKILN_TIMER_HZ / 100'000);
  CHECK((HAP_perf_get_time_us() - micros) / 100 == 100);
  return 0;
}

PROBE(ShareOutVtcm) {
  uint32_t total = 0;
  uint32_t available = 0;
  compute_resource_query_VTCM(0, &total, nullptr, &available, nullptr);
  CHECK(total == 8 * kMebibyte && available == total && Acquire(2 * total).context == 0);
  const Grant first = Acquire(3 * kMebibyte);
  CHECK(first.context != 0 && first.bytes == 3 * kMebibyte && first.base[first.bytes - 1] == 0xff);
  CHECK(Acquire(6 * kMebibyte).context == 0);
  const Grant rest = Acquire(6 * kMebibyte, kMebibyte);
  CHECK(rest.bytes == 5 * kMebibyte && rest.base == first.base + first.bytes);
  CHECK(compute_resource_release(first.context) == 0);
  compute_resource_query_VTCM(0, &total, nullptr, &available, nullptr);
  CHECK(available == first.bytes);
  return 0;
}

PROBE(CachedVtcmLosesItsContents) {
  const Grant grant = Acquire(4096, 0, true, true);
  for (int round = 0; round < 2; ++round) {
    CHECK(compute_resource_acquire_cached(grant.context, 100) == 0 && grant.base[0] == 0xff);
    grant.base[0] = 1;
    CHECK(compute_resource_release_cached(grant.context) == 0);
  }
  return compute_resource_release(grant.context);
}

PROBE(CopyOutOfVtcm) {
  const Grant grant = Acquire(kMebibyte);
  void* to = malloc(kMebibyte);
  const uint64_t start = HAP_perf_get_time_us();
  memcpy(to, const_cast<uint8_t*>(grant.base), kMebibyte);
  At<uint32_t>(args[0]) = HAP_perf_get_time_us() - start;
  return 0;
}

PROBE(LockHmx) { return LockNew(); }
PROBE(UnlockHmx) { return compute_resource_hmx_unlock(locked_context); }

PROBE(ClearHmx) {
  __asm__ volatile(".word 0xa6e0c013");  // mxclracc.hf
  return 0;
}

PROBE(LockHmxUnpowered) { return compute_resource_hmx_lock(Acquire(0).context); }
PROBE(LockHmxTwice) { return LockNew() + LockNew(); }
PROBE(PowerOffLockedHmx) { return LockNew() + PowerHmx(false); }

PROBE(LockHmxNotAcquired) {
  PowerHmx(true);
  return compute_resource_hmx_lock(Acquire(4096, 0, false).context);
}

PROBE(ReleaseLockedHmx) {
  LockNew();
  return compute_resource_release(locked_context);
}

PROBE(ReleaseUnknownContext) { return compute_resource_release(77); }
PROBE(ReleaseCachedUnowned) {
  return compute_resource_release_cached(Acquire(0, 0, true, true).context);
}
PROBE(UseCachedVtcmUnowned) { return Acquire(4096, 0, true, true).base[0]; }
PROBE(UseVtcmPastGrant) { return Acquire(4096).base[4096]; }

PROBE(UseReleasedVtcm) {
  const Grant grant = Acquire(4096);
  compute_resource_release(grant.context);
  return grant.base[0];
}

PROBE(AcquireUninitialised) {
  compute_res_attr_t attributes = {};
  return static_cast<int>(compute_resource_acquire(&attributes, 100));
}

// Rules of the instruction set, to see them reach the host. LLVM knows no HMX, hence the words.

namespace {

// { activation.hf = mxmem(r0,r1):deep; weight.hf = mxmem(r0,r1) }, at an offset into VTCM.
int Multiply(uint32_t offset, uint32_t tiles) {
  const Grant vtcm = Acquire(kMebibyte, 0, false);
  CHECK(LockNew() == 0);
  register uintptr_t address asm("r0") = reinterpret_cast<uintptr_t>(vtcm.base) + offset;
  register uint32_t range asm("r1") = tiles * 2048 - 1;
  asm volatile(".word 0xa6e0c013, 0x920041e2, 0x9200e1ef" ::"r"(address), "r"(range));
  return 0;
}

}  // namespace

PROBE(MultiplyOutsideVtcm) { return Multiply(-kMebibyte, 1); }
PROBE(MultiplyMisaligned) { return Multiply(128, 1); }
PROBE(MultiplyAcrossAWindow) { return Multiply((256 << 10) - 2048, 2); }
PROBE(MultiplyTooDeep) { return Multiply(0, 33); }

PROBE(UseHmxUnlocked) {
  PowerHmx(true);
  asm volatile(".word 0xa6e0c013");  // mxclracc.hf
  return 0;
}

PROBE(AddIeeeVectors) {
  asm volatile(".word 0x1f80e0c0");  // v0.sf = vadd(v0.sf,v0.sf)
  return 0;
}

PROBE(WriteARegisterTwice) {
  asm volatile(".word 0x78004000, 0x7800c020" ::: "r0");  // { r0 = #0; r0 = #1 }
  return 0;
}

PROBE(StartAnEmptyTransfer) {
  alignas(16) uint32_t descriptor[4] = {};
  asm volatile("release(%0):at\n dmstart(%0)\n r0 = dmwait" ::"r"(descriptor) : "r0", "memory");
  return 0;
}

PROBE(LoopForEver) {
  asm volatile("1: jump 1b");
  return 0;
}
