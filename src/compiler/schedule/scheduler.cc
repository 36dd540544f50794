#include "compiler/schedule/scheduler.h"

#include <algorithm>
#include <set>

#include "compiler/estimates.h"
#include "compiler/schedule/arena.h"
#include "compiler/schedule/timeline.h"
#include "kernels/gemm.h"

namespace hexkiln::compiler {
namespace {

using protocol::kDmaLane;
using protocol::kFirstHvxLane;
using protocol::kHmxLane;

constexpr uint32_t kMaxScratchBytes = 1u << 30;

// A buffer's bytes in one memory.
struct Copy {
  Address address;
  Frontier ready;    // what a writer waits for: the previous users, or the transfer that filled it
  Frontier writers;  // what a reader waits for
  Frontier users;    // what the next occupant waits for
  int32_t last_user = -1;
};

struct BufferState {
  std::optional<Copy> vtcm;
  std::optional<Copy> ddr;
  bool is_dirty = false;  // VTCM has what DDR lacks
  std::vector<int> uses;  // the tasks still to come, last first
};

struct Slot {
  int lane;
  int64_t start;
};

class Scheduler {
 public:
  Scheduler(const TaskGraph& graph, uint32_t vtcm_bytes, uint32_t hvx_lanes)
      : graph_(graph),
        states_(graph.buffers.size()),
        lanes_(kFirstHvxLane + hvx_lanes),
        vtcm_(vtcm_bytes, kernels::kTileBytes, kernels::kHmxWindowBytes),
        scratch_(kMaxScratchBytes, kernels::kVectorBytes, kMaxScratchBytes),
        vtcm_bytes_(vtcm_bytes) {
    for (size_t id = 0; id < states_.size(); ++id) {
      if (const auto& home = graph.buffers[id].home) states_[id].ddr = {*home};
    }
    for (int task = std::ssize(graph.tasks) - 1; task >= 0; --task) {
      for (const Argument& argument : graph.tasks[task].arguments) {
        if (argument.buffer != kNoBuffer) states_[argument.buffer].uses.push_back(task);
      }
    }
  }

  Result<Schedule> Run() && {
    for (current_ = 0; current_ < std::ssize(graph_.tasks); ++current_)
      HK_TRY(Add(graph_.tasks[current_]));
    return Schedule{std::move(scheduled_), static_cast<uint32_t>(lanes_.size()), vtcm_.high_water(),
                    scratch_.high_water()};
  }

 private:
  using Places = std::array<Copy*, protocol::kMaxArguments>;

  Result<Places> BringAll(const Task& task) {
    // What exists comes first, since it decides when the rest is wanted.
    Places places = {};
    for (const bool is_new : {false, true}) {
      const int64_t wanted_at =
          is_new ? FindSlot(task, Prerequisites(task, places).time()).start : 0;
      for (size_t i = 0; i < places.size(); ++i) {
        const BufferId id = task.arguments[i].buffer;
        if (id == kNoBuffer || places[i] != nullptr) continue;
        if (is_new || states_[id].vtcm || states_[id].ddr) places[i] = HK_TRY(Bring(id, wanted_at));
      }
    }
    return places;
  }

  // For when a task's own operands lie so that the next finds no room between them.
  Result<Places> BringAllAfresh(const Task& task) {
    while (!resident_.empty()) HK_TRY(Evict(*resident_.begin()));
    packs_tightly_ = true;
    Result<Places> places = BringAll(task);
    packs_tightly_ = false;
    return places;
  }

  Status Add(const Task& task) {
    Result<Places> brought = BringAll(task);
    const Places places = brought ? *brought : HK_TRY(BringAllAfresh(task));

    const bool keeps_order =
        task.kind == TaskKind::kHmxKernel && (task.holds_accumulator || holding_);
    if (keeps_order) lanes_[kHmxLane].CloseGaps();
    Place(task, places);
    if (keeps_order) lanes_[kHmxLane].CloseGaps();
    if (task.kind == TaskKind::kHmxKernel) holding_ = task.holds_accumulator;

    for (const Argument& argument : task.arguments) {
      if (argument.buffer == kNoBuffer) continue;
      BufferState& state = states_[argument.buffer];
      state.is_dirty |= argument.written;
      state.uses.pop_back();
      if (state.uses.empty()) Release(argument.buffer);
    }
    return {};
  }

  // The copy that tasks work on.
  Result<Copy*> Bring(BufferId id, int64_t wanted_at) {
    const Buffer& buffer = graph_.buffers[id];
    BufferState& state = states_[id];
    if (!buffer.in_vtcm) {
      if (!state.ddr) state.ddr = HK_TRY(AllocateScratch(buffer.bytes, wanted_at));
      return &*state.ddr;
    }
    if (state.vtcm) return &*state.vtcm;

    const Task fetch = Move(id);
    if (state.ddr) wanted_at = FindSlot(fetch, state.ddr->writers.time()).start;
    state.vtcm = HK_TRY(AllocateVtcm(buffer.bytes, wanted_at));
    resident_.insert(id);
    if (state.ddr) {
      Place(fetch, {&*state.vtcm, &*state.ddr});
      state.vtcm->ready = state.vtcm->writers;
    }
    return &*state.vtcm;
  }

  Result<Copy> AllocateScratch(uint32_t bytes, int64_t wanted_at) {
    const auto grant = scratch_.Allocate(bytes, wanted_at);
    if (!grant) return Unsupported("the intermediate tensors are above the limit of 1 GiB");
    return Copy{{Region::kScratch, grant->offset}, grant->previous_users};
  }

  Result<Copy> AllocateVtcm(uint32_t bytes, int64_t wanted_at) {
    while (true) {
      const auto grant = packs_tightly_ ? vtcm_.AllocateLowest(bytes)
                                        : vtcm_.Allocate(bytes, wanted_at - estimate::kSlack);
      if (grant) {
        return Copy{{Region::kVtcm, grant->offset}, grant->previous_users};
      }
      // Evict what is needed last.
      const auto next_use = [&](BufferId id) { return states_[id].uses.back(); };
      const auto victim = std::ranges::max_element(resident_, {}, next_use);
      if (victim == resident_.end() || next_use(*victim) == current_) {
        return Unsupported("the operands of one step do not fit {} KiB of VTCM", vtcm_bytes_ >> 10);
      }
      HK_TRY(Evict(*victim));
    }
  }

  Status Evict(BufferId id) {
    BufferState& state = states_[id];
    if (std::exchange(state.is_dirty, false)) {
      if (!state.ddr)
        state.ddr = HK_TRY(AllocateScratch(graph_.buffers[id].bytes, state.vtcm->writers.time()));
      state.ddr->ready.Add(state.ddr->users);
      Place(Move(id), {&*state.ddr, &*state.vtcm});
    }
    LeaveVtcm(id);
    return {};
  }

  void LeaveVtcm(BufferId id) {
    Copy copy = *std::exchange(states_[id].vtcm, std::nullopt);
    copy.users.Add(copy.ready);  // in case it was never used
    vtcm_.Free(copy.address.offset, graph_.buffers[id].bytes, copy.users);
    scheduled_[copy.last_user].vtcm_freed_bytes += graph_.buffers[id].bytes;
    resident_.erase(id);
  }

  void Release(BufferId id) {
    if (states_[id].vtcm) LeaveVtcm(id);
    if (const auto& copy = states_[id].ddr; copy && copy->address.region == Region::kScratch) {
      scratch_.Free(copy->address.offset, graph_.buffers[id].bytes, copy->users);
    }
  }

  // A transfer between a buffer's two copies.
  Task Move(BufferId id) const {
    Task move = MakeTransfer({id}, {id}, graph_.buffers[id].bytes);
    move.op = graph_.tasks[current_].op;
    return move;
  }

  static Frontier Prerequisites(const Task& task, const Places& places) {
    Frontier all;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] != nullptr)
        all.Add(task.arguments[i].written ? places[i]->ready : places[i]->writers);
    }
    return all;
  }

  Slot FindSlot(const Task& task, int64_t ready) const {
    const auto on = [&](int lane) {
      return Slot{lane, lanes_[lane].FindStart(ready, task.cycles)};
    };
    if (task.kind == TaskKind::kTransfer) return on(kDmaLane);
    if (task.kind == TaskKind::kHmxKernel) return on(kHmxLane);
    Slot best = on(kFirstHvxLane);
    for (int lane = kFirstHvxLane + 1; lane < std::ssize(lanes_) && best.start > ready; ++lane) {
      if (const Slot slot = on(lane); slot.start < best.start) best = slot;
    }
    return best;
  }

  void Place(const Task& task, const Places& places) {
    const int32_t index = std::ssize(scheduled_);
    ScheduledTask& placed = scheduled_.emplace_back(task);
    placed.waits_for = Prerequisites(task, places);
    const auto [lane, start] = FindSlot(task, placed.waits_for.time());
    placed.lane = lane;
    placed.start = start;
    lanes_[lane].Book(start, task.cycles);

    const int64_t latency = lane == kDmaLane   ? estimate::kDmaLatency
                            : lane == kHmxLane ? estimate::kHmxLatency
                                               : estimate::kHvxLatency;
    const Frontier::Entry done = {index, start + task.cycles + latency};
    for (size_t i = 0; i < places.size(); ++i) {
      const Address base = places[i] != nullptr ? places[i]->address : Address{};
      placed.addresses[i] = {base.region, base.offset + task.arguments[i].offset};
      if (places[i] == nullptr) continue;
      if (std::exchange(places[i]->last_user, index) < 0 && base.region == Region::kVtcm) {
        placed.vtcm_taken_bytes += graph_.buffers[task.arguments[i].buffer].bytes;
      }
      places[i]->users.Add(lane, done);
      if (task.arguments[i].written) places[i]->writers.Add(lane, done);
    }
  }

  const TaskGraph& graph_;
  std::vector<BufferState> states_;
  std::vector<Timeline> lanes_;
  std::set<BufferId> resident_;
  Arena vtcm_;
  Arena scratch_;
  const uint32_t vtcm_bytes_;
  int current_ = 0;
  bool packs_tightly_ = false;
  bool holding_ = false;  // the last HMX task left a sum in the accumulator
  std::vector<ScheduledTask> scheduled_;
};

}  // namespace

Result<Schedule> ScheduleTasks(const TaskGraph& graph, uint32_t vtcm_bytes, uint32_t hvx_lanes) {
  return Scheduler(graph, vtcm_bytes, hvx_lanes).Run();
}

}  // namespace hexkiln::compiler
