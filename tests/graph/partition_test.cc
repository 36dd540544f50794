#include "graph/partition.h"

#include <gmock/gmock.h>

#include <random>

namespace hexkiln::graph {
namespace {

using testing::ElementsAre;

// Node i produces value i from the given values.
Graph Wire(const std::vector<std::vector<ValueId>>& inputs) {
  Graph graph{.values = std::vector<Value>(inputs.size())};
  for (ValueId i = 0; i < std::ssize(inputs); ++i) {
    graph.nodes.push_back({.inputs = inputs[i], .outputs = {i}});
  }
  return graph;
}

TEST(Partition, SplitsOnlyWhereAPathLeavesAndReturns) {
  const Graph diamond = Wire({{}, {0}, {0, kAbsent}, {1, 2}});
  EXPECT_THAT(Partition(diamond, {true, true, true, true}), ElementsAre(ElementsAre(0, 1, 2, 3)));
  EXPECT_THAT(Partition(diamond, {true, false, true, true}),
              ElementsAre(ElementsAre(0, 2), ElementsAre(3)));
  EXPECT_THAT(Partition(diamond, {false, true, true, false}), ElementsAre(ElementsAre(1, 2)));
  EXPECT_THAT(Partition(diamond, {false, false, false, false}), ElementsAre());
}

// Runs the graph with each group as one step, and all else as early as it can run.
TEST(Partition, RandomGraphsRunInOrderAndNoGroupCouldJoinThePreviousOne) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::vector<ValueId>> inputs(1);
    std::vector<bool> taken = {round % 2 == 0};
    for (int i = 1; i < 30; ++i) {
      inputs.push_back({ValueId(random() % i), ValueId(random() % i)});
      taken.push_back(random() % 3 != 0);
    }
    std::vector<bool> done(inputs.size());
    const auto run_all_ready = [&](bool kind) {
      std::vector<size_t> ran;
      for (size_t i = 0; i < done.size(); ++i) {
        const bool ready = std::ranges::all_of(inputs[i], [&](ValueId id) { return done[id]; });
        if (done[i] || taken[i] != kind || !ready) continue;
        done[i] = true;
        ran.push_back(i);
      }
      return ran;
    };
    for (const std::vector<size_t>& group : Partition(Wire(inputs), taken)) {
      run_all_ready(false);
      ASSERT_EQ(group, run_all_ready(true));
    }
    run_all_ready(false);
    ASSERT_THAT(done, testing::Each(true));
  }
}

}  // namespace
}  // namespace hexkiln::graph
