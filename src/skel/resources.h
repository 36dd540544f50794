// Power, VTCM and HMX.
#pragma once

#include <cstdint>

namespace hexkiln::skel {

class Resources {
 public:
  // The order matters: locking an HMX that is not powered resets the DSP.
  int Acquire(uint32_t vtcm_bytes);
  void Release();

  // HMX belongs to one thread, and each host thread calls in on its own, so lock it per run.
  int LockHmx() const;
  void UnlockHmx() const;

  uintptr_t vtcm() const { return vtcm_; }
  uint32_t vtcm_bytes() const { return vtcm_bytes_; }

 private:
  int VoteForPower(bool on);

  bool voted_ = false;
  uint32_t context_ = 0;
  uintptr_t vtcm_ = 0;
  uint32_t vtcm_bytes_ = 0;
};

}  // namespace hexkiln::skel
