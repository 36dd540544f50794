#include "driver/entry/tasks.h"

#include <algorithm>
#include <cstring>

#include "target/peak_rates.h"

namespace hexkiln::driver {
namespace {

using protocol::Region;

protocol::Task Encoded(const compiler::Program& program, size_t index) {
  protocol::Task task;
  std::memcpy(&task, &program.bytes[sizeof(protocol::ProgramHeader) + index * sizeof task],
              sizeof task);
  return task;
}

void SetNames(const compiler::Program& program, const compiler::TaskNote& note,
              const graph::Graph& graph, HexkilnTask& task) {
  const compiler::OpNote* op = note.op >= 0 ? &program.ops[note.op] : nullptr;
  task.node = op != nullptr ? op->node : -1;
  task.node_name = task.node >= 0 ? graph.nodes[task.node].name.c_str() : "";
  task.op = task.node >= 0 ? graph.nodes[task.node].op.c_str() : "";
  task.step = op != nullptr ? op->primitive.c_str() : "";
  task.kernel = note.kernel.c_str();
}

void SetWork(const compiler::TaskNote& note, const protocol::Task& encoded, HexkilnTask& task) {
  if (note.lane == protocol::kDmaLane) {
    task.unit = HEXKILN_UNIT_DMA;
    for (const protocol::Transfer side : {protocol::kFrom, protocol::kTo}) {
      if (encoded.region[side] != Region::kVtcm) task.ddr_bytes += note.work;
    }
  } else if (note.lane == protocol::kHmxLane) {
    task.unit = HEXKILN_UNIT_HMX;
    task.hmx_tiles = note.work * note.repeats;
  } else {
    task.unit = HEXKILN_UNIT_HVX;
    task.thread = static_cast<int32_t>(note.lane - protocol::kFirstHvxLane);
  }
}

double FloorMicros(const HexkilnTask& task, const target::PeakRates& peak) {
  return static_cast<double>(task.hmx_tiles) / peak.hmx_tiles_per_us +
         static_cast<double>(task.ddr_bytes) / peak.ddr_bytes_per_us;
}

}  // namespace

std::vector<HexkilnTask> DescribeTasks(const Trace& trace, const graph::Graph& graph,
                                       const target::Soc* soc) {
  const compiler::Program& program = *trace.program;
  const auto peak = soc != nullptr ? target::PeakRatesOf(*soc) : std::nullopt;
  std::array<double, protocol::kMaxLanes> free_at_us = {};
  std::vector<HexkilnTask> tasks(program.tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    const compiler::TaskNote& note = program.tasks[i];
    const protocol::Task encoded = Encoded(program, i);
    HexkilnTask& task = tasks[i] = {.struct_size = sizeof task,
                                    .vtcm_taken_bytes = note.vtcm_taken_bytes,
                                    .vtcm_freed_bytes = note.vtcm_freed_bytes};
    SetNames(program, note, graph, task);
    SetWork(note, encoded, task);
    if (peak) task.floor_us = FloorMicros(task, *peak);

    // DMA and HMX work through queues, and the stamps say when a task entered one. The end of an
    // HMX task is seen only if another lane waits for it; else this is the earliest possible.
    task.begin_us = std::max(trace.spans[i].begin_us, free_at_us[note.lane]);
    const bool end_is_seen = task.unit != HEXKILN_UNIT_HMX || encoded.signals;
    task.end_us =
        std::max(trace.spans[i].end_us, task.begin_us + (end_is_seen ? 0 : task.floor_us));
    free_at_us[note.lane] = task.end_us;
  }
  return tasks;
}

}  // namespace hexkiln::driver
