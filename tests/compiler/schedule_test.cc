#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <random>

#include "compiler/schedule/arena.h"
#include "compiler/schedule/scheduler.h"
#include "compiler/schedule/timeline.h"
#include "kernels/gemm.h"

namespace hexkiln::compiler {
namespace {

using kernels::kHmxWindowBytes;
using kernels::kTileBytes;

Frontier After(int lane, int32_t task, int64_t time) {
  Frontier frontier;
  frontier.Add(lane, {task, time});
  return frontier;
}

TEST(Arena, KeepsWhatFitsAWindowInsideOne) {
  Arena arena(300, 10, 100);
  EXPECT_EQ(arena.AllocateLowest(55)->offset, 0);
  EXPECT_EQ(arena.AllocateLowest(50)->offset, 100);
  EXPECT_EQ(arena.AllocateLowest(150)->offset, 150);
  EXPECT_FALSE(arena.Allocate(41, 0));
  EXPECT_EQ(arena.Allocate(40, 0)->offset, 60);
}

TEST(Arena, NamesThePreviousUsersOfEveryPiece) {
  Arena arena(100, 10, 100);
  ASSERT_TRUE(arena.Allocate(100, 0));
  arena.Free(50, 50, After(1, 8, 20));
  arena.Free(0, 50, After(0, 7, 10));
  const Frontier users = arena.Allocate(60, 0)->previous_users;
  EXPECT_EQ(users.Latest(0), 7);
  EXPECT_EQ(users.Latest(1), 8);
  EXPECT_EQ(arena.Allocate(40, 0)->previous_users.Latest(1), 8);
}

TEST(Timeline, FillsAGapOnlyWithWhatFits) {
  Timeline lane;
  lane.Book(1000, 500);
  EXPECT_EQ(lane.FindStart(200, 800), 200);
  EXPECT_EQ(lane.FindStart(200, 801), 1500);
  lane.Book(200, 300);
  EXPECT_EQ(lane.FindStart(0, 200), 0);
  EXPECT_EQ(lane.FindStart(0, 201), 500);
  lane.CloseGaps();
  EXPECT_EQ(lane.FindStart(0, 1), 1500);
}

constexpr uint32_t kVtcmBytes = 4 * kHmxWindowBytes;
constexpr int kTasks = 120;

// Each task reads two buffers and writes all or part of a third. `dense_kernel` numbers it, from 1.
TaskGraph RandomTasks(std::mt19937& random) {
  TaskGraph graph;
  const auto add_buffer = [&](std::optional<Address> home) {
    const uint32_t tiles = random() % 3 == 0 ? 100 + random() % 29 : 1 + random() % 20;
    graph.buffers.push_back({tiles * kTileBytes, random() % 8 != 0, home});
    return static_cast<BufferId>(graph.buffers.size() - 1);
  };
  std::vector<BufferId> readable;
  readable.reserve(kTasks);
  for (uint32_t i = 0; i < 10; ++i) {
    readable.push_back(add_buffer(Address{Region::kWeights, i * kHmxWindowBytes}));
  }
  BufferId output = add_buffer({});
  for (uint32_t number = 1; number <= kTasks; ++number) {
    const auto input = [&] { return Argument{readable[random() % readable.size()]}; };
    graph.tasks.push_back({.kind = random() % 2 ? TaskKind::kHmxKernel : TaskKind::kHvxKernel,
                           .timing = Timing::kAsListed,
                           .arguments = {Written({output}), input(), input()},
                           .cycles = 100 + static_cast<int64_t>(random() % 5000),
                           .dense_kernel = number});
    if (random() % 3 != 0) readable.push_back(std::exchange(output, add_buffer({})));
  }
  return graph;
}

// Follows a schedule through memory, tile by tile, trusting nothing but its lanes and waits.
class Auditor {
 public:
  Auditor(const TaskGraph& graph, const Schedule& schedule)
      : graph_(graph), tasks_(schedule.tasks), before_(tasks_.size()) {
    for (BufferId id = 0; id < std::ssize(graph.buffers); ++id) {
      if (const auto home = graph.buffers[id].home) {
        for (Cell* cell : CellsOf(*home, id)) cell->buffer = id;
      }
    }
  }

  void Run() {
    std::map<int64_t, std::vector<int>> by_start;
    for (int i = 0; i < std::ssize(tasks_); ++i) by_start[tasks_[i].start].push_back(i);
    std::map<int, int> last_in_lane;
    for (const auto& [start, tasks] : by_start) {
      for (const int task : tasks) {
        const auto [previous, is_first] = last_in_lane.try_emplace(tasks_[task].lane, task);
        // Transfers start in order, but only a wait shows that one has finished.
        if (!is_first && tasks_[task].lane != protocol::kDmaLane) Follow(task, previous->second);
        if (!is_first) before_[task] |= before_[previous->second];
        previous->second = task;
        Visit(task);
      }
    }
  }

 private:
  using Tasks = std::bitset<8 * kTasks>;

  struct Cell {
    BufferId buffer = kNoBuffer;
    Tasks parts;    // the kernels whose results it holds
    Tasks writers;  // of those
    Tasks users;
    Tasks earlier_users;  // of what it held before
  };

  std::vector<Cell*> CellsOf(Address at, BufferId id) {
    std::vector<Cell*> cells;
    for (uint32_t done = 0; done < graph_.buffers[id].bytes; done += kTileBytes) {
      cells.push_back(&memory_[{at.region, at.offset + done}]);
    }
    return cells;
  }

  // A lane finishes its tasks in order.
  void Follow(int task, int earlier) {
    ASSERT_LT(tasks_[earlier].start, tasks_[task].start) << "a deadlock";
    before_[task] |= before_[earlier];
    for (int i = 0; i < std::ssize(tasks_); ++i) {
      if (tasks_[i].lane == tasks_[earlier].lane && tasks_[i].start <= tasks_[earlier].start) {
        before_[task].set(i);
      }
    }
  }

  void Visit(int index) {
    const ScheduledTask& placed = tasks_[index];
    for (uint32_t lane = 0; lane < protocol::kMaxLanes; ++lane) {
      if (placed.waits_for.Latest(lane) >= 0) Follow(index, placed.waits_for.Latest(lane));
    }
    const bool is_move = placed.task.kind == TaskKind::kTransfer;
    Tasks moved;
    for (int i = is_move ? 1 : 2; i >= 0; --i) {
      const BufferId id = placed.task.arguments[i].buffer;
      const Address at = placed.addresses[i];
      if (at.region == Region::kVtcm) {
        const uint32_t last = at.offset + graph_.buffers[id].bytes - 1;
        ASSERT_LT(last, kVtcmBytes);
        ASSERT_EQ(at.offset / kHmxWindowBytes, last / kHmxWindowBytes);
      }
      for (Cell* cell : CellsOf(at, id)) {
        if (i > 0) {
          ASSERT_EQ(cell->buffer, id) << "task " << index << " reads what is no longer there";
          ASSERT_TRUE(AllBefore(cell->writers, index)) << "task " << index << " reads too early";
          ASSERT_TRUE(is_move || cell->parts == PartsOf(id)) << "task " << index;
          moved = cell->parts;
        } else {
          if (cell->buffer != id || is_move) *cell = {.buffer = id, .earlier_users = cell->users};
          ASSERT_TRUE(AllBefore(cell->earlier_users, index)) << "task " << index << " overwrites";
          cell->parts |= is_move ? moved : Tasks().set(placed.task.dense_kernel);
          cell->writers.set(index);
          // Another part of the same buffer must not be written before it has been fetched.
          if (is_move) cell->earlier_users.set(index);
        }
        cell->users.set(index);
      }
    }
  }

  bool AllBefore(const Tasks& tasks, int task) const { return (tasks & ~before_[task]).none(); }

  Tasks PartsOf(BufferId id) {
    const auto [entry, is_new] = parts_.try_emplace(id);
    for (size_t i = 0; is_new && i < graph_.tasks.size(); ++i) {
      if (graph_.tasks[i].arguments[0].buffer == id)
        entry->second.set(graph_.tasks[i].dense_kernel);
    }
    return entry->second;
  }

  const TaskGraph& graph_;
  const std::vector<ScheduledTask>& tasks_;
  std::vector<Tasks> before_;  // by task: those that are known to have finished when it starts
  std::map<BufferId, Tasks> parts_;
  std::map<std::pair<Region, uint32_t>, Cell> memory_;
};

TEST(Scheduler, WaitsCoverEveryHazardWhileBuffersSpill) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TaskGraph graph = RandomTasks(random);
    const Result<Schedule> schedule = ScheduleTasks(graph, kVtcmBytes, 1 + seed % 4);
    ASSERT_TRUE(schedule.has_value());
    EXPECT_GT(schedule->tasks.size(), kTasks + 50) << "too little has spilled to test anything";
    Auditor(graph, *schedule).Run();
  }
}

TEST(Scheduler, RepacksOperandsThatLeaveNoRoomBetweenThem) {
  const uint32_t sizes[] = {kHmxWindowBytes, kTileBytes, 3 * kHmxWindowBytes};
  TaskGraph graph;
  for (const uint32_t bytes : sizes) graph.buffers.push_back({bytes, true});
  const auto add = [&](decltype(Task::arguments) arguments) {
    graph.tasks.push_back({TaskKind::kHvxKernel, Timing::kAsListed, arguments, 100});
  };
  add({Written({0}), Written({1})});
  add({Written({2}), Argument{1}});
  EXPECT_TRUE(ScheduleTasks(graph, kVtcmBytes, 1).has_value());

  const Result<Schedule> cramped = ScheduleTasks(graph, 3 * kHmxWindowBytes, 1);
  ASSERT_FALSE(cramped.has_value());
  EXPECT_EQ(cramped.error().message, "the operands of one step do not fit 768 KiB of VTCM");
}

}  // namespace
}  // namespace hexkiln::compiler
