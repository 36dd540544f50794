// Futexes, mutexes, semaphores, signals and barriers. Their layouts on a device are opaque, so the
// state is kept here, by address. Waiters go on by priority, as Qualcomm's threading test demands
// of mutexes, and then in the order in which they came.
#include <algorithm>
#include <deque>
#include <map>

#include "emulator/services/service.h"
#include "emulator/services/threads.h"

namespace hexkiln::emulator {
namespace {

enum class Kind { kMutex, kSemaphore, kSignal, kBarrier };

std::string_view NameOf(Kind kind) {
  constexpr std::string_view kNames[] = {"mutex", "semaphore", "signal", "barrier"};
  return kNames[static_cast<int>(kind)];
}

struct Waiter {
  Thread* thread;
  uint32_t mask = 0;  // of a signal's bits
  bool needs_all = false;
};

struct Object {
  Kind kind;
  // A mutex's owner, a semaphore's count, a signal's bits or a barrier's number of threads.
  uint32_t value = 0;
  SyncPoint point;
  std::deque<Waiter> waiters;
};

struct Objects {
  explicit Objects(Machine&) {}

  std::map<Address, Object> by_address;
  std::map<Address, std::deque<Waiter>> futex_waiters;
};

void CheckNoWaiter(Thread& thread, Address address, const Object& object) {
  if (object.waiters.empty() && (object.kind != Kind::kMutex || object.value == 0)) return;
  thread.Fault("lock-misuse", fmt::format("the {} at {:#x} is reset or destroyed while in use",
                                          NameOf(object.kind), address));
}

void Initialise(Thread& thread, Kind kind, Address address, uint32_t value) {
  thread.Store(address, sizeof(uint32_t), 0);
  auto& objects = PartOf<Objects>(thread).by_address;
  if (const auto old = objects.find(address); old != objects.end()) {
    CheckNoWaiter(thread, address, old->second);
  }
  objects[address] = {kind, value};
}

Object& Find(Thread& thread, Kind kind, Address address) {
  auto& objects = PartOf<Objects>(thread).by_address;
  const auto found = objects.find(address);
  if (found == objects.end() || found->second.kind != kind ||
      thread.machine().memory().Find(address) == nullptr) {
    thread.Fault("lock-misuse", fmt::format("{:#x} is no initialised {}", address, NameOf(kind)));
  }
  return found->second;
}

template <Kind kKind>
void Init(Thread& thread, Address address) {
  Initialise(thread, kKind, address, 0);
}

template <Kind kKind>
int Destroy(Thread& thread, Address address) {
  CheckNoWaiter(thread, address, Find(thread, kKind, address));
  PartOf<Objects>(thread).by_address.erase(address);
  return 0;
}

// A lower number is a higher priority.
void Enqueue(std::deque<Waiter>& waiters, const Waiter& waiter) {
  const auto priority = [](const Waiter& each) {
    return PartOf<Threads>(*each.thread).Of(*each.thread).priority;
  };
  const auto first_lower = std::ranges::find_if(
      waiters, [&](const Waiter& other) { return priority(other) > priority(waiter); });
  waiters.insert(first_lower, waiter);
}

void Wait(Object& object, Address address, const Waiter& waiter) {
  Enqueue(object.waiters, waiter);
  waiter.thread->Block(fmt::format("the {} at {:#x}", NameOf(object.kind), address));
}

Thread& WakeFirst(Thread& waker, Object& object) {
  Thread& waiter = *object.waiters.front().thread;
  object.waiters.pop_front();
  waiter.Acquire(object.point);
  waiter.Wake(waker);
  return waiter;
}

// ---- Futexes.

int FutexWait(Thread& thread, Address word, uint32_t expected) {
  if (thread.Load(word, sizeof expected) != expected) return -1;
  Enqueue(PartOf<Objects>(thread).futex_waiters[word], {&thread});
  thread.Block(fmt::format("the futex at {:#x}", word));
  return 0;
}

uint32_t FutexWake(Thread& thread, Address word, uint32_t count) {
  auto& futexes = PartOf<Objects>(thread).futex_waiters;
  std::deque<Waiter>& waiters = futexes[word];
  uint32_t woken = 0;
  for (; woken < count && !waiters.empty(); ++woken) {
    waiters.front().thread->Wake(thread);
    waiters.pop_front();
  }
  if (waiters.empty()) futexes.erase(word);
  return woken;
}

// ---- Mutexes.

void Own(Thread& thread, Object& mutex) {
  Threads::Record& record = PartOf<Threads>(thread).Of(thread);
  mutex.value = record.id;
  ++record.locked_mutexes;
}

void MutexLock(Thread& thread, Address address) {
  Object& mutex = Find(thread, Kind::kMutex, address);
  if (mutex.value == PartOf<Threads>(thread).Of(thread).id) {
    thread.Fault("lock-misuse",
                 fmt::format("the thread holds the mutex at {:#x} already", address));
  }
  if (mutex.value != 0) return Wait(mutex, address, {&thread});
  thread.Acquire(mutex.point);
  Own(thread, mutex);
}

void MutexUnlock(Thread& thread, Address address) {
  Object& mutex = Find(thread, Kind::kMutex, address);
  Threads::Record& record = PartOf<Threads>(thread).Of(thread);
  if (mutex.value != record.id) {
    thread.Fault("lock-misuse",
                 fmt::format("the thread does not hold the mutex at {:#x}", address));
  }
  --record.locked_mutexes;
  mutex.value = 0;
  thread.Release(mutex.point);
  if (!mutex.waiters.empty()) Own(WakeFirst(thread, mutex), mutex);
}

// ---- Semaphores.

void SemaphoreInit(Thread& thread, Address address, uint16_t count) {
  Initialise(thread, Kind::kSemaphore, address, count);
}

int SemaphoreAdd(Thread& thread, Address address, uint32_t count) {
  Object& semaphore = Find(thread, Kind::kSemaphore, address);
  thread.Release(semaphore.point);
  for (semaphore.value += count; semaphore.value > 0 && !semaphore.waiters.empty();) {
    --semaphore.value;
    WakeFirst(thread, semaphore);
  }
  return 0;
}

int SemaphoreDown(Thread& thread, Address address) {
  Object& semaphore = Find(thread, Kind::kSemaphore, address);
  if (semaphore.value == 0) {
    Wait(semaphore, address, {&thread});
  } else {
    --semaphore.value;
    thread.Acquire(semaphore.point);
  }
  return 0;
}

// ---- Signals. Waiting does not clear the bits.

bool Satisfies(uint32_t bits, const Waiter& waiter) {
  return waiter.needs_all ? (bits & waiter.mask) == waiter.mask : (bits & waiter.mask) != 0;
}

uint32_t SignalWait(Thread& thread, Address address, uint32_t mask, uint32_t needs_all) {
  Object& signal = Find(thread, Kind::kSignal, address);
  const Waiter waiter{&thread, mask, needs_all != 0};
  if (Satisfies(signal.value, waiter)) {
    thread.Acquire(signal.point);
  } else {
    Wait(signal, address, waiter);
  }
  return signal.value;
}

uint32_t SignalSet(Thread& thread, Address address, uint32_t mask) {
  Object& signal = Find(thread, Kind::kSignal, address);
  const uint32_t before = std::exchange(signal.value, signal.value | mask);
  thread.Release(signal.point);
  for (const Waiter& waiter : std::exchange(signal.waiters, {})) {
    if (Satisfies(signal.value, waiter)) {
      waiter.thread->SetResult(signal.value);
      waiter.thread->Acquire(signal.point);
      waiter.thread->Wake(thread);
    } else {
      signal.waiters.push_back(waiter);
    }
  }
  return before;
}

// ---- Barriers.

int BarrierInit(Thread& thread, Address address, uint32_t threads) {
  Initialise(thread, Kind::kBarrier, address, threads);
  return 0;
}

// 1 for the thread that comes last.
int BarrierWait(Thread& thread, Address address) {
  Object& barrier = Find(thread, Kind::kBarrier, address);
  thread.Release(barrier.point);
  if (barrier.waiters.size() + 1 < barrier.value) {
    Wait(barrier, address, {&thread});
    return 0;
  }
  thread.Acquire(barrier.point);
  while (!barrier.waiters.empty()) WakeFirst(thread, barrier);
  return 1;
}

constexpr Service kServices[] = {
    {"qurt_futex_wait", Bound<FutexWait>},
    {"qurt_futex_wake", Bound<FutexWake>},
    {"qurt_mutex_init", Bound<Init<Kind::kMutex>>},
    {"qurt_mutex_lock", Bound<MutexLock>},
    {"qurt_mutex_unlock", Bound<MutexUnlock>},
    {"qurt_mutex_destroy", Bound<Destroy<Kind::kMutex>>},
    {"qurt_sem_init_val", Bound<SemaphoreInit>},
    {"qurt_sem_add", Bound<SemaphoreAdd>},
    {"qurt_sem_down", Bound<SemaphoreDown>},
    {"qurt_sem_destroy", Bound<Destroy<Kind::kSemaphore>>},
    {"qurt_signal_init", Bound<Init<Kind::kSignal>>},
    {"qurt_signal_wait", Bound<SignalWait>},
    {"qurt_anysignal_set", Bound<SignalSet>},
    {"qurt_signal_destroy", Bound<Destroy<Kind::kSignal>>},
    {"qurt_barrier_init", Bound<BarrierInit>},
    {"qurt_barrier_wait", Bound<BarrierWait>},
    {"qurt_barrier_destroy", Bound<Destroy<Kind::kBarrier>>},
};

}  // namespace

std::span<const Service> SynchronisationServices() { return kServices; }

}  // namespace hexkiln::emulator
