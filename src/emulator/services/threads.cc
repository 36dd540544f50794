// Result codes are those of libs/qurt in qualcomm/hexagon-hypervisor.
#include "emulator/services/threads.h"

#include <array>
#include <cstring>

#include "emulator/services/log.h"
#include "emulator/services/service.h"

namespace hexkiln::emulator {
namespace {

constexpr int kBadValue = 1;
constexpr int kNoMemory = 2;
constexpr int kNoSuchThread = 30;
constexpr int kFatal = -1;

constexpr uint32_t kHvxMode128Bytes = 1;
constexpr double kCreateMicros = 20;  // assumed

// Only one public source gives this layout.
struct Attributes {
  std::array<char, 16> name;
  uint16_t unused_ids;
  uint16_t priority;
  uint32_t unused_flags;
  uint32_t stack_bytes;
  Address stack_base;
  uint32_t unused_detach_state;
};
static_assert(sizeof(Attributes) == 36);

bool IsPriority(uint32_t value) { return value >= 1 && value <= 255; }

int Create(Thread& creator, Address id_out, Address attributes_address, Address entry,
           uint32_t argument) {
  Attributes attributes;
  std::memcpy(&attributes, creator.Read(attributes_address, sizeof attributes).data(),
              sizeof attributes);
  const Stack stack{attributes.stack_base, attributes.stack_bytes};
  if (stack.bytes == 0 || stack.base % 8 != 0 || stack.bytes % 8 != 0 ||
      creator.machine().memory().Peek(stack.base, stack.bytes) == nullptr) {
    creator.Fault("bad-argument",
                  fmt::format("a thread's stack of {} bytes at {:#x} must be mapped and 8-aligned",
                              stack.bytes, stack.base));
  }
  if (!IsPriority(attributes.priority)) {
    PartOf<Log>(creator).Note(fmt::format("{} is no thread priority", attributes.priority));
    return kBadValue;
  }
  SpendMicros(creator, kCreateMicros);
  std::string name(attributes.name.data(), strnlen(attributes.name.data(), attributes.name.size()));
  const Result<Threads::Record*> record =
      PartOf<Threads>(creator).Add(std::move(name), stack, attributes.priority, &creator);
  if (!record) {
    PartOf<Log>(creator).Note(record.error().message);
    return kNoMemory;
  }
  creator.Store(id_out, sizeof(uint32_t), (*record)->id);
  (*record)->thread->Call(entry, std::array{argument},
                          [](Thread& thread) { PartOf<Threads>(thread).Exit(thread, 0); });
  return 0;
}

int Join(Thread& thread, uint32_t id, Address status_out) {
  Threads& threads = PartOf<Threads>(thread);
  Threads::Record* record = threads.Find(id);
  if (record == nullptr) return kNoSuchThread;
  if (record->serves_calls || record->joiner != nullptr) {
    thread.Fault("thread-misuse",
                 fmt::format("thread {:#x} serves the host's calls or is being joined", id));
  }
  if (!record->exited) {
    record->joiner = &thread;
    record->joiner_status_out = status_out;
    thread.Block(fmt::format("the exit of thread '{}'", record->thread->name()));
    return 0;
  }
  // QuRT keeps nothing of a thread that has gone. One that was merely emulated first has not.
  const bool gone = record->exit.released <= thread.now;
  thread.Acquire(record->exit);
  if (!gone) StoreIfWanted(thread, status_out, record->status);
  threads.Remove(*record);
  return gone ? kNoSuchThread : 0;
}

void Exit(Thread& thread, uint32_t status) { PartOf<Threads>(thread).Exit(thread, status); }

uint32_t GetId(Thread& thread) { return PartOf<Threads>(thread).Of(thread).id; }

void GetName(Thread& thread, Address to, uint8_t capacity) {
  WriteText(thread, to, capacity, thread.name());
}

int GetPriority(Thread& thread, uint32_t id) {
  const Threads::Record* record = PartOf<Threads>(thread).Find(id);
  return record == nullptr ? kFatal : static_cast<int>(record->priority);
}

int SetPriority(Thread& thread, uint32_t id, uint16_t priority) {
  Threads::Record* record = PartOf<Threads>(thread).Find(id);
  if (record == nullptr || !IsPriority(priority)) return kFatal;
  record->priority = priority;
  return 0;
}

int GetHardwareThreads(Thread& thread, Address count_out) {
  thread.Store(count_out, sizeof(uint32_t), thread.machine().timing().core.hardware_threads);
  return 0;
}

uint32_t GetHvxUnits(Thread& thread) { return thread.machine().timing().core.hvx_contexts << 8; }

int LockHvx(Thread& thread, uint8_t mode) {
  if (mode != kHvxMode128Bytes) return kFatal;
  PartOf<Threads>(thread).LockHvx(thread);
  return 0;
}

int UnlockHvx(Thread& thread) {
  PartOf<Threads>(thread).UnlockHvx(thread);
  return 0;
}

constexpr Service kServices[] = {
    {"qurt_thread_create", Bound<Create>},
    {"qurt_thread_join", Bound<Join>},
    {"qurt_thread_exit", Bound<Exit>},
    {"qurt_thread_get_id", Bound<GetId>},
    {"qurt_thread_get_name", Bound<GetName>},
    {"qurt_thread_get_priority", Bound<GetPriority>},
    {"qurt_thread_set_priority", Bound<SetPriority>},
    {"qurt_sysenv_get_max_hw_threads", Bound<GetHardwareThreads>},
    {"qurt_hvx_get_units", Bound<GetHvxUnits>},
    {"qurt_hvx_lock", Bound<LockHvx>},
    {"qurt_hvx_unlock", Bound<UnlockHvx>},
};

}  // namespace

Result<Threads::Record*> Threads::Add(std::string name, Stack stack, uint32_t priority,
                                      Thread* creator) {
  RemoveExited();
  const uint32_t id = next_id_++;
  if (name.empty()) name = fmt::format("{:#x}", id);
  Thread* thread = HK_TRY(machine_.AddThread(std::move(name), stack, creator));
  Record& record = records_[id];
  record = {.id = id, .thread = thread, .priority = priority, .serves_calls = creator == nullptr};
  by_thread_[thread] = &record;
  return &record;
}

void Threads::Remove(Record& record) {
  record.exited = true;
  RemoveExited();
  const uint32_t id = record.id;
  records_.erase(id);
}

void Threads::RemoveExited() {
  for (auto entry = by_thread_.begin(); entry != by_thread_.end();) {
    Record& record = *entry->second;
    if (!record.exited) {
      ++entry;
      continue;
    }
    machine_.RemoveThread(*std::exchange(record.thread, nullptr));
    entry = by_thread_.erase(entry);
    if (const uint32_t id = record.id; record.joiner != nullptr) records_.erase(id);
  }
}

Threads::Record* Threads::Find(uint32_t id) {
  const auto found = records_.find(id);
  if (found == records_.end()) return nullptr;
  Record& record = found->second;
  return record.exited && record.joiner != nullptr ? nullptr : &record;
}

void Threads::LockHvx(Thread& thread) {
  if (std::exchange(Of(thread).locked_hvx, true)) {
    thread.Fault("lock-misuse", "the thread has locked HVX already");
  }
  if (machine_.LockHvx(thread)) return;
  awaiting_hvx_.push_back(&thread);
  thread.Block("an HVX context");
}

void Threads::UnlockHvx(Thread& thread) {
  if (!std::exchange(Of(thread).locked_hvx, false)) {
    thread.Fault("lock-misuse", "the thread unlocks HVX without having locked it");
  }
  PassOnHvx(thread);
}

void Threads::PassOnHvx(Thread& thread) {
  machine_.UnlockHvx(thread);
  if (!awaiting_hvx_.empty() && machine_.LockHvx(*awaiting_hvx_.front())) {
    awaiting_hvx_.front()->Wake(thread.now);
    awaiting_hvx_.pop_front();
  }
}

void Threads::Exit(Thread& thread, uint32_t status) {
  Record& record = Of(thread);
  if (record.serves_calls) {
    thread.Fault("thread-misuse",
                 "a thread that serves the host's call exits instead of returning");
  }
  if (thread.holds_hmx || record.locked_mutexes > 0) {
    thread.Fault("lock-misuse", fmt::format("the thread exits while it holds {}",
                                            thread.holds_hmx ? "the HMX lock" : "a mutex"));
  }
  PassOnHvx(thread);
  record.exited = true;
  record.status = status;
  if (record.joiner != nullptr) StoreIfWanted(thread, record.joiner_status_out, status);
  thread.Release(record.exit);
  if (record.joiner != nullptr) record.joiner->Wake(thread);
  thread.Exit();
}

std::span<const Service> ThreadServices() { return kServices; }

}  // namespace hexkiln::emulator
