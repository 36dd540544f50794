// The threads of a DSP process as QuRT knows them: with an id, a priority and an exit status.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "base/result.h"
#include "emulator/core/thread.h"

namespace hexkiln::emulator {

class Threads {
 public:
  struct Record {
    uint32_t id = 0;
    Thread* thread = nullptr;  // null once it has exited and been removed
    uint32_t priority = 0;
    bool serves_calls = false;  // the host's calls; it was not made by the skel
    bool locked_hvx = false;
    int locked_mutexes = 0;

    bool exited = false;
    uint32_t status = 0;
    SyncPoint exit;
    Thread* joiner = nullptr;
    uint32_t joiner_status_out = 0;
  };

  explicit Threads(Machine& machine) : machine_(machine) {}

  // An idle thread.
  Result<Record*> Add(std::string name, Stack stack, uint32_t priority, Thread* creator);
  // Forgets an idle thread.
  void Remove(Record& record);

  Record* Find(uint32_t id);  // null if there is none
  Record& Of(const Thread& thread) { return *by_thread_.at(&thread); }

  // Waits for an HVX context if none is free.
  void LockHvx(Thread& thread);
  void UnlockHvx(Thread& thread);

  // Ends a thread that the skel made.
  void Exit(Thread& thread, uint32_t status);

 private:
  void RemoveExited();
  void PassOnHvx(Thread& thread);

  Machine& machine_;
  std::map<uint32_t, Record> records_;
  std::map<const Thread*, Record*> by_thread_;
  std::deque<Thread*> awaiting_hvx_;
  uint32_t next_id_ = 0x100;
};

}  // namespace hexkiln::emulator
