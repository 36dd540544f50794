#include "skel/crew.h"

#include <algorithm>

#include "hexkiln/dsp/libc.h"
#include "skel/error.h"

namespace hexkiln::skel {
namespace {

using protocol::kFirstHvxLane;
using protocol::kHmxLane;

constexpr uint32_t kStackBytes = 32 << 10;

// The fewest that any chip with HMX is known to have.
constexpr uint32_t kDefaultHardwareThreads = 4;

uint32_t HardwareThreads() {
  uint32_t count = 0;
  const bool known = qurt_sysenv_get_max_hw_threads && qurt_sysenv_get_max_hw_threads(&count) == 0;
  return known ? count : kDefaultHardwareThreads;
}

}  // namespace

void Crew::Work(void* argument) {
  const Worker& worker = *static_cast<Worker*>(argument);
  Crew& crew = *worker.crew;
  // The barrier is ready only once all threads have been counted.
  qurt_mutex_lock(&crew.starting_);
  qurt_mutex_unlock(&crew.starting_);

  while (qurt_barrier_wait(&crew.barrier_), crew.run_ != nullptr) {
    if (worker.lane == protocol::kDmaLane) {
      RunDmaLane(*crew.run_);
    } else if (worker.lane < crew.run_->program->header().lane_count) {
      RunHvxLane(*crew.run_, worker.lane);
    }
    qurt_barrier_wait(&crew.barrier_);
  }
  qurt_thread_exit(0);
}

int Crew::Start(uint32_t hvx_units) {
  lane_count_ = std::min({kFirstHvxLane + hvx_units, HardwareThreads(), protocol::kMaxLanes});
  if (lane_count_ <= kFirstHvxLane) return Fail(AEE_EUNSUPPORTED, "no thread is left for HVX");

  const int priority = qurt_thread_get_priority(qurt_thread_get_id());
  qurt_mutex_init(&starting_);
  qurt_mutex_lock(&starting_);
  thread_count_ = 1;
  for (uint32_t lane = 0; lane < lane_count_; ++lane) {
    if (lane == kHmxLane) continue;
    Worker& worker = workers_[lane] = {.crew = this, .lane = lane, .stack = malloc(kStackBytes)};
    if (worker.stack == nullptr) break;
    qurt_thread_attr_t attributes;
    hexkiln_thread_attr_init(&attributes, "hexkiln", worker.stack, kStackBytes, priority);
    if (qurt_thread_create(&worker.thread, &attributes, Work, &worker) != QURT_EOK) {
      free(worker.stack);
      worker.stack = nullptr;
      break;
    }
    ++thread_count_;
  }
  qurt_barrier_init(&barrier_, thread_count_);
  qurt_mutex_unlock(&starting_);
  if (thread_count_ == lane_count_) return AEE_SUCCESS;
  return Fail(AEE_EFAILED, "only %u of %u threads could be started", thread_count_, lane_count_);
}

void Crew::Stop() {
  if (thread_count_ > 0) {
    run_ = nullptr;
    qurt_barrier_wait(&barrier_);
    for (const Worker& worker : workers_) {
      if (worker.stack == nullptr) continue;
      int status;
      qurt_thread_join(worker.thread, &status);
      free(worker.stack);
    }
    qurt_barrier_destroy(&barrier_);
    qurt_mutex_destroy(&starting_);
  }
  *this = {};
}

void Crew::Execute(Run& run) {
  run_ = &run;
  qurt_barrier_wait(&barrier_);
  RunHmxLane(run);
  qurt_barrier_wait(&barrier_);
}

}  // namespace hexkiln::skel
