#include "skel/resources.h"

#include <algorithm>

#include "hexkiln/dsp/compute_resource.h"
#include "hexkiln/dsp/power.h"
#include "skel/error.h"

namespace hexkiln::skel {
namespace {

constexpr uint32_t kAcquireTimeoutUs = 1'000'000;

// The compiler keeps each HMX operand inside an aligned window of this size.
constexpr uint32_t kVtcmAlignment = 256 << 10;

template <class Fill>
int Vote(void* client, uint32_t type, Fill fill) {
  HAP_power_request_t request = {};
  request.type = type;
  fill(request);
  const int result = HAP_power_set(client, &request);
  if (result != 0) return Fail(AEE_EFAILED, "power vote %u was refused with %d", type, result);
  return AEE_SUCCESS;
}

bool HasComputeResourceManager() {
  return compute_resource_attr_init && compute_resource_attr_set_vtcm_param_v2 &&
         compute_resource_attr_set_hmx_param && compute_resource_acquire &&
         compute_resource_attr_get_vtcm_ptr_v2 && compute_resource_release &&
         compute_resource_hmx_lock && compute_resource_hmx_unlock;
}

}  // namespace

int Resources::VoteForPower(bool on) {
  HK_RETURN_IF_FAILED(Vote(this, HAP_POWER_SET_CLIENT_CLASS, [](HAP_power_request_t& request) {
    request.client_class = HAP_POWER_COMPUTE_CLIENT_CLASS;
  }));
  HK_RETURN_IF_FAILED(Vote(this, HAP_POWER_SET_DCVS_V3, [&](HAP_power_request_t& request) {
    const uint8_t corner = on ? HAP_DCVS_CORNER_MAX : HAP_DCVS_CORNER_NONE;
    HAP_power_dcvs_v3_t& dcvs = request.dcvs_v3;
    dcvs.set_dcvs_enable = dcvs.set_core_corners = dcvs.set_bus_corners = 1;
    dcvs.set_sleep_disable = 1;
    dcvs.dcvs_enable = !on;
    dcvs.dcvs_option = HAP_DCVS_PERFORMANCE_MODE;
    dcvs.core = dcvs.bus = {corner, corner, corner};
    dcvs.sleep_disable = on;
  }));
  const auto power = [&](HAP_power_request_t& request) { request.power_up = on; };
  HK_RETURN_IF_FAILED(Vote(this, HAP_POWER_SET_HVX, power));
  return Vote(this, HAP_POWER_SET_HMX, power);
}

int Resources::Acquire(uint32_t vtcm_bytes) {
  if (!HasComputeResourceManager()) {
    return Fail(AEE_EUNSUPPORTED, "this firmware has no compute resource manager");
  }
  voted_ = true;
  HK_RETURN_IF_FAILED(VoteForPower(true));

  // Firmware may keep part of VTCM from unsigned processes.
  if (uint32_t total = 0; compute_resource_query_VTCM &&
                          compute_resource_query_VTCM(0, &total, nullptr, nullptr, nullptr) == 0) {
    vtcm_bytes = std::min(vtcm_bytes, total);
  }
  compute_res_attr_t request;
  compute_resource_attr_init(&request);
  compute_resource_attr_set_vtcm_param_v2(&request, vtcm_bytes, vtcm_bytes, vtcm_bytes);
  compute_resource_attr_set_hmx_param(&request, 1);
  context_ = compute_resource_acquire(&request, kAcquireTimeoutUs);
  void* base = nullptr;
  if (context_ == 0 || compute_resource_attr_get_vtcm_ptr_v2(&request, &base, &vtcm_bytes_) != 0) {
    return Fail(AEE_ENOMEMORY,
                "HMX and %u bytes of VTCM were not granted; another process may "
                "hold them",
                vtcm_bytes);
  }
  vtcm_ = reinterpret_cast<uintptr_t>(base);
  if (vtcm_ % kVtcmAlignment != 0) {
    return Fail(AEE_EUNSUPPORTED, "VTCM at %p is not aligned to 256 KiB", base);
  }
  return AEE_SUCCESS;
}

void Resources::Release() {
  if (context_ != 0) compute_resource_release(context_);
  if (voted_) HAP_power_destroy_client ? HAP_power_destroy_client(this) : VoteForPower(false);
  *this = {};
}

int Resources::LockHmx() const {
  const int result = compute_resource_hmx_lock(context_);
  return result == 0 ? AEE_SUCCESS : Fail(AEE_EFAILED, "locking HMX failed with %d", result);
}

void Resources::UnlockHmx() const { compute_resource_hmx_unlock(context_); }

}  // namespace hexkiln::skel
