#include "compiler/schedule/order.h"

#include <algorithm>

namespace hexkiln::compiler {
namespace {

class Orderer {
 public:
  explicit Orderer(const TaskGraph& graph)
      : tasks_(graph.tasks), buffers_(graph.buffers.size()), placed_(tasks_.size()) {
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      for (const Argument& argument : tasks_[task].arguments) {
        if (argument.buffer == kNoBuffer) continue;
        Users& users = buffers_[argument.buffer];
        (argument.written ? users.writers : users.readers).push_back(task);
        users.unwritten += argument.written;
      }
    }
  }

  std::vector<Task> Run() && {
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (tasks_[task].timing == Timing::kWhenNeeded) continue;
      Place(task);
      while (!candidates_.empty()) {
        const int next = candidates_.back();
        candidates_.pop_back();
        if (!placed_[next] && IsReady(next)) Place(next);
      }
    }
    return std::move(ordered_);
  }

 private:
  struct Users {
    std::vector<int> writers;
    std::vector<int> readers;
    int unwritten = 0;
  };

  // Both recurse only through tasks that run when needed, whose chains are short.
  bool IsReady(int task) const {
    const auto can_be_had = [&](int writer) {
      return placed_[writer] || (tasks_[writer].timing == Timing::kWhenNeeded && IsReady(writer));
    };
    return std::ranges::all_of(tasks_[task].arguments, [&](const Argument& argument) {
      return !IsUnwrittenInput(argument) ||
             std::ranges::all_of(buffers_[argument.buffer].writers, can_be_had);
    });
  }

  void Place(int task) {
    if (placed_[task]) return;
    placed_[task] = true;
    for (const Argument& argument : tasks_[task].arguments) {
      if (!IsUnwrittenInput(argument)) continue;
      for (const int writer : buffers_[argument.buffer].writers) Place(writer);
    }
    ordered_.push_back(tasks_[task]);
    for (const Argument& argument : tasks_[task].arguments) {
      if (!argument.written || --buffers_[argument.buffer].unwritten > 0) continue;
      // A stack: last in, so that the first reader is tried first.
      const std::vector<int>& readers = buffers_[argument.buffer].readers;
      std::copy_if(readers.rbegin(), readers.rend(), std::back_inserter(candidates_),
                   [&](int reader) { return tasks_[reader].timing == Timing::kWhenReady; });
    }
  }

  bool IsUnwrittenInput(const Argument& argument) const {
    return argument.buffer != kNoBuffer && !argument.written &&
           buffers_[argument.buffer].unwritten > 0;
  }

  const std::vector<Task>& tasks_;
  std::vector<Users> buffers_;
  std::vector<bool> placed_;
  std::vector<int> candidates_;
  std::vector<Task> ordered_;
};

}  // namespace

void OrderTasks(TaskGraph& graph) { graph.tasks = Orderer(graph).Run(); }

}  // namespace hexkiln::compiler
