// The threads that run lanes. Between runs they sleep at a barrier.
#pragma once

#include <cstdint>

#include "hexkiln/dsp/thread.h"
#include "skel/run.h"

namespace hexkiln::skel {

class Crew {
 public:
  // Lanes wait by spinning, so there are never more of them than hardware threads.
  int Start(uint32_t hvx_units);
  void Stop();

  // The calling thread, which holds the HMX lock, takes the HMX lane.
  void Execute(Run& run);

  uint32_t lane_count() const { return lane_count_; }

 private:
  struct Worker {
    Crew* crew;
    uint32_t lane;
    qurt_thread_t thread;
    void* stack;  // null if the thread was not started
  };

  static void Work(void* worker);

  qurt_mutex_t starting_ = {};
  qurt_barrier_t barrier_ = {};
  Run* run_ = nullptr;  // null tells the workers to leave
  uint32_t lane_count_ = 0;
  uint32_t thread_count_ = 0;  // the caller's included
  Worker workers_[protocol::kMaxLanes] = {};
};

}  // namespace hexkiln::skel
