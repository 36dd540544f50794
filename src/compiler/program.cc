#include "compiler/program.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/math.h"

namespace hexkiln::compiler {
namespace {

using protocol::kMaxLanes;
using protocol::ProgramHeader;

uint32_t EndOf(std::span<const Port> ports) {
  return ports.empty() ? 0 : ports.back().offset + ports.back().bytes;
}

// Turns "after these tasks" into "once these lanes have reached these counts".
void SetWaits(const Schedule& schedule, std::span<const int> order, const ProgramHeader& header,
              std::span<protocol::Task> tasks) {
  std::vector<uint32_t> position(order.size());
  for (size_t i = 0; i < order.size(); ++i) position[order[i]] = i;
  const auto lane_begin = [&](uint32_t lane) { return lane == 0 ? 0 : header.lane_end[lane - 1]; };

  for (uint32_t lane = 0; lane < header.lane_count; ++lane) {
    std::array<uint32_t, kMaxLanes> awaited = {};
    for (uint32_t i = lane_begin(lane); i < header.lane_end[lane]; ++i) {
      for (uint32_t other = 0; other < header.lane_count; ++other) {
        const int32_t latest = schedule.tasks[order[i]].waits_for.Latest(other);
        // An HVX thread sees its own stores; the engines behind the other lanes may not.
        if (latest < 0 || (other == lane && lane >= protocol::kFirstHvxLane)) continue;
        const uint32_t count = position[latest] + 1 - lane_begin(other);
        if (count <= awaited[other]) continue;
        awaited[other] = count;
        tasks[i].wait[tasks[i].wait_count++] = {other, count};
        tasks[position[latest]].signals = 1;
      }
      if (i + 1 == header.lane_end[lane] || tasks[i].repeats > 1) tasks[i].signals = 1;
    }
  }
}

}  // namespace

ProgramHeader Program::header() const {
  ProgramHeader header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

std::span<const uint8_t> Program::image() const {
  return std::span(bytes).subspan(header().image.offset, header().image.bytes);
}

Status Encode(const Schedule& schedule, std::span<const uint8_t> constants, target::Arch arch,
              int64_t min_hmx_cycles, Program& program) {
  std::vector<const kernels::Kernel*> used;
  for (const ScheduledTask& placed : schedule.tasks) {
    if (placed.task.kernel != nullptr) used.push_back(placed.task.kernel);
  }
  const kernels::Image image = HK_TRY(kernels::LinkImage(used, arch));

  // A task starts after all that it waits for, so in this order no lanes can wait for each other.
  std::vector<int> order(schedule.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](int i) { return std::pair(schedule.tasks[i].lane, schedule.tasks[i].start); });

  const size_t constants_offset = RoundUp(
      sizeof(ProgramHeader) + order.size() * sizeof(protocol::Task), protocol::kProgramAlignment);
  const size_t image_offset =
      RoundUp(constants_offset + constants.size(), protocol::kProgramAlignment);
  if (image_offset + image.elf.size() > INT32_MAX)
    return Unsupported("the program is above the limit of 2 GiB");
  ProgramHeader header = {
      .magic = protocol::kProgramMagic,
      .lane_count = schedule.lane_count,
      .vtcm_bytes = schedule.vtcm_bytes,
      .input_bytes = EndOf(program.inputs),
      .output_bytes = EndOf(program.outputs),
      .image = {static_cast<uint32_t>(image_offset), static_cast<uint32_t>(image.elf.size())}};

  std::vector<protocol::Task> tasks(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const ScheduledTask& placed = schedule.tasks[order[i]];
    const Task& task = placed.task;
    const int64_t repeats = task.kind == TaskKind::kHmxKernel ? min_hmx_cycles / task.cycles : 1;
    tasks[i] = {.kind = task.kind,
                .check = task.check,
                .entry = task.kernel ? image.entries.at(task.kernel) : task.dense_kernel,
                .repeats = static_cast<uint16_t>(std::clamp<int64_t>(repeats, 1, UINT16_MAX))};
    for (uint32_t a = 0; a < protocol::kMaxArguments; ++a) {
      const auto [region, offset] = placed.addresses[a];
      tasks[i].region[a] = region;
      tasks[i].argument[a] = offset + (region == Region::kProgram ? constants_offset : 0);
    }
    std::fill(header.lane_end + placed.lane, header.lane_end + kMaxLanes, i + 1);
    program.tasks.push_back({task.op, static_cast<uint8_t>(placed.lane), task.kind,
                             tasks[i].repeats, task.work, placed.vtcm_taken_bytes,
                             placed.vtcm_freed_bytes, task.kernel ? task.kernel->name : ""});
  }
  SetWaits(schedule, order, header, tasks);

  program.bytes.resize(image_offset + image.elf.size());
  std::memcpy(program.bytes.data(), &header, sizeof header);
  std::ranges::copy(std::as_bytes(std::span(tasks)),
                    reinterpret_cast<std::byte*>(program.bytes.data()) + sizeof header);
  std::ranges::copy(constants, program.bytes.begin() + constants_offset);
  std::ranges::copy(image.elf, program.bytes.begin() + image_offset);
  program.scratch_bytes = schedule.scratch_bytes;
  return {};
}

}  // namespace hexkiln::compiler
