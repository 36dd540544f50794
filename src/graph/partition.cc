#include "graph/partition.h"

#include <algorithm>

namespace hexkiln::graph {

// A node's stage is the most times that any path to it leaves the taken nodes. No path leaves a
// stage's taken nodes and returns to them, so they can be one group; and the path that sets the
// last stage passes through every stage, so fewer groups would not do.
std::vector<std::vector<size_t>> Partition(const Graph& graph, const std::vector<bool>& taken) {
  struct Origin {
    size_t stage = 0;
    bool taken = false;
  };
  std::vector<Origin> origins(graph.values.size());
  std::vector<std::vector<size_t>> groups;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    size_t stage = 0;
    for (const ValueId id : graph.nodes[i].inputs) {
      if (id == kAbsent) continue;
      stage = std::max(stage, origins[id].stage + (origins[id].taken && !taken[i] ? 1 : 0));
    }
    for (const ValueId id : graph.nodes[i].outputs) {
      if (id != kAbsent) origins[id] = {stage, taken[i]};
    }
    if (!taken[i]) continue;
    if (stage == groups.size()) groups.emplace_back();
    groups[stage].push_back(i);
  }
  return groups;
}

}  // namespace hexkiln::graph
