// Probes of threads and their synchronisation.
#include "hexkiln/dsp/clock.h"
#include "hexkiln/dsp/libc.h"
#include "hexkiln/dsp/thread.h"
#include "probe.h"

namespace {

constexpr int kWorkers = 6;  // more than there are HVX contexts
constexpr uint32_t kStackBytes = 8192;

qurt_mutex_t mutex;
qurt_sem_t semaphore;
qurt_barrier_t barrier;
qurt_signal_t signal;
int count;
int most;
int slots[kWorkers];

qurt_thread_t Start(void (*work)(void*), void* argument = nullptr, int priority = 100) {
  qurt_thread_attr_t attributes;
  hexkiln_thread_attr_init(&attributes, "worker", malloc(kStackBytes), kStackBytes, priority);
  qurt_thread_t thread = 0;
  qurt_thread_create(&thread, &attributes, work, argument);
  return thread;
}

void RunAll(void (*work)(void*)) {
  qurt_thread_t threads[kWorkers];
  for (int i = 0; i < kWorkers; ++i) threads[i] = Start(work, &slots[i]);
  for (const qurt_thread_t thread : threads) qurt_thread_join(thread, nullptr);
}

int Load(const int& word) { return __atomic_load_n(&word, __ATOMIC_SEQ_CST); }

}  // namespace

PROBE(JoinThreads) {
  for (int round = 0; round < 50; ++round) {  // more than can be alive at once
    const qurt_thread_t thread = Start([](void*) {
      qurt_sleep(100);
      qurt_thread_exit(qurt_thread_get_priority(qurt_thread_get_id()));
    });
    int status = 0;
    CHECK(qurt_thread_join(thread, &status) == QURT_EOK && status == 100);
    CHECK(qurt_thread_join(thread, &status) == QURT_ENOTHREAD);
  }
  const qurt_thread_t quick = Start([](void*) { count = 1; });
  qurt_sleep(1000);
  CHECK(qurt_thread_join(quick, nullptr) == QURT_ENOTHREAD && count == 1);
  return 0;
}

PROBE(MutexExcludes) {
  qurt_mutex_init(&mutex);
  RunAll([](void*) {
    qurt_mutex_lock(&mutex);
    const int seen = count;
    qurt_sleep(100);
    count = seen + 1;
    qurt_mutex_unlock(&mutex);
  });
  qurt_mutex_destroy(&mutex);
  CHECK(count == kWorkers);
  return 0;
}

PROBE(MutexGoesToTheHighestPriority) {
  qurt_mutex_init(&mutex);
  qurt_mutex_lock(&mutex);
  const auto take_turn = [](void* slot) {
    qurt_mutex_lock(&mutex);
    *static_cast<int*>(slot) = ++count;
    qurt_mutex_unlock(&mutex);
  };
  const qurt_thread_t lowest = Start(take_turn, &slots[0], 200);
  Start(take_turn, &slots[1], 50);
  Start(take_turn, &slots[2], 100);
  qurt_sleep(100);
  qurt_mutex_unlock(&mutex);
  qurt_thread_join(lowest, nullptr);
  CHECK(slots[0] == 3 && slots[1] == 1 && slots[2] == 2);
  return 0;
}

namespace {

// Notes in `most` how many threads are here at once.
void Linger() {
  const int inside = __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST);
  if (inside > Load(most)) __atomic_store_n(&most, inside, __ATOMIC_SEQ_CST);
  qurt_sleep(1000);
  __atomic_sub_fetch(&count, 1, __ATOMIC_SEQ_CST);
}

}  // namespace

PROBE(SemaphoreCounts) {
  qurt_sem_init_val(&semaphore, 2);
  RunAll([](void*) {
    qurt_sem_down(&semaphore);
    Linger();
    qurt_sem_add(&semaphore, 1);
  });
  qurt_sem_destroy(&semaphore);
  CHECK(most == 2);
  return 0;
}

PROBE(HvxLockWaitsForAContext) {
  RunAll([](void*) {
    qurt_hvx_lock(QURT_HVX_MODE_128B);
    Linger();
    qurt_hvx_unlock();
  });
  CHECK(most == 4 && qurt_hvx_get_units() == 0x400 && qurt_hvx_lock(0) != 0);
  return 0;
}

PROBE(BarrierWaitsForAll) {
  qurt_barrier_init(&barrier, kWorkers);
  RunAll([](void* slot) {
    __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&most, qurt_barrier_wait(&barrier), __ATOMIC_SEQ_CST);
    *static_cast<int*>(slot) = Load(count);
  });
  for (const int seen : slots) CHECK(seen == kWorkers);
  CHECK(most == 1);
  return qurt_barrier_destroy(&barrier);
}

PROBE(SignalWaitsForItsBits) {
  qurt_signal_init(&signal);
  Start([](void*) {
    for (uint32_t bit = 1; bit <= 4; bit *= 2) {
      qurt_sleep(100);
      qurt_anysignal_set(&signal, bit);
    }
  });
  CHECK(qurt_signal_wait(&signal, 6, QURT_SIGNAL_ATTR_WAIT_ANY) == 3);
  CHECK(qurt_signal_wait(&signal, 6, QURT_SIGNAL_ATTR_WAIT_ALL) == 7);
  qurt_signal_destroy(&signal);
  return 0;
}

// The workers stay asleep when the call returns, and the next probe wakes them.
PROBE(ParkWorkers) {
  CHECK(qurt_futex_wait(&count, 1) != 0);
  for (int& slot : slots) {
    slot = static_cast<int>(Start([](void*) {
      qurt_futex_wait(&count, 0);
      __atomic_add_fetch(&most, 1, __ATOMIC_SEQ_CST);
    }));
  }
  qurt_sleep(100);
  CHECK(Load(most) == 0);
  return 0;
}

PROBE(WakeWorkers) {
  CHECK(qurt_futex_wake(&count, 2) == 2 && qurt_futex_wake(&count, 100) == kWorkers - 2);
  for (const int thread : slots) qurt_thread_join(thread, nullptr);
  CHECK(most == kWorkers);
  return 0;
}

// ---- Misuse.

PROBE(WaitForNobody) { return qurt_futex_wait(&count, 0); }
PROBE(UseUninitialisedSemaphore) { return qurt_sem_down(&semaphore); }
PROBE(UnlockHvxUnlocked) { return qurt_hvx_unlock(); }
PROBE(LockHvxTwice) { return qurt_hvx_lock(1) + qurt_hvx_lock(1); }
PROBE(JoinCallingThread) { return qurt_thread_join(qurt_thread_get_id(), nullptr); }

PROBE(ExitCallingThread) {
  qurt_thread_exit(0);
  return 0;
}

PROBE(LockMutexTwice) {
  qurt_mutex_init(&mutex);
  qurt_mutex_lock(&mutex);
  qurt_mutex_lock(&mutex);
  return 0;
}

PROBE(UnlockAnothersMutex) {
  qurt_mutex_init(&mutex);
  qurt_mutex_lock(&mutex);
  return qurt_thread_join(Start([](void*) { qurt_mutex_unlock(&mutex); }), nullptr);
}

PROBE(DestroyLockedMutex) {
  qurt_mutex_init(&mutex);
  qurt_mutex_lock(&mutex);
  qurt_mutex_destroy(&mutex);
  return 0;
}

PROBE(ExitHoldingMutex) {
  qurt_mutex_init(&mutex);
  return qurt_thread_join(Start([](void*) { qurt_mutex_lock(&mutex); }), nullptr);
}

PROBE(StartWithoutStack) {
  qurt_thread_attr_t attributes;
  hexkiln_thread_attr_init(&attributes, "worker", nullptr, kStackBytes, 100);
  qurt_thread_t thread = 0;
  return qurt_thread_create(&thread, &attributes, [](void*) {}, nullptr);
}
