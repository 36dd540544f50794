// Gives each buffer an address and each task a lane, in one pass, so that each choice knows when
// memory and threads come free. Buffers that do not fit VTCM go to DDR and come back, as registers
// are spilled; a constant is a buffer that starts out there.
#pragma once

#include <vector>

#include "compiler/schedule/frontier.h"
#include "compiler/task_graph.h"

namespace hexkiln::compiler {

struct ScheduledTask {
  Task task;
  std::array<Address, protocol::kMaxArguments> addresses;
  Frontier waits_for;  // indices into Schedule::tasks
  int lane;
  int64_t start;              // an estimate, which orders the lane
  uint32_t vtcm_taken_bytes;  // for profiles: of the buffers that it is the first to use
  uint32_t vtcm_freed_bytes;  // and the last
};

struct Schedule {
  std::vector<ScheduledTask> tasks;
  uint32_t lane_count;
  uint32_t vtcm_bytes;
  uint32_t scratch_bytes;
};

Result<Schedule> ScheduleTasks(const TaskGraph& graph, uint32_t vtcm_bytes, uint32_t hvx_lanes);

}  // namespace hexkiln::compiler
