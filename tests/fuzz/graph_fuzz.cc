// Any bytes are refused, or give a graph that is stored and read again without change.
#include "graph/serialize.h"
#include "support/fuzz.h"
#include "support/results.h"

using namespace hexkiln;
using namespace hexkiln::graph;

namespace {

const std::array<uint8_t, 8> kWeights = {};

}  // namespace

std::vector<std::string> hexkiln::test::FuzzSeeds() {
  Graph graph{.values = {{"x", DataType::kFloat32, Shape{kDynamic, 2}},
                         {"w", DataType::kFloat32, Shape{2, 1}, kWeights},
                         {"y", DataType::kFloat32}},
              .nodes = {{"n", "", "Gemm", 13, {0, 1, kAbsent}, {2}}},
              .inputs = {0},
              .outputs = {2}};
  graph.nodes[0].attributes = {{"a", int64_t{1}},       {"b", 2.0f},
                               {"c", "text"},           {"d", Shape{1, 2}},
                               {"e", std::vector{1.f}}, {"f", Literal{DataType::kInt8, {1}, {7}}}};
  const std::vector<uint8_t> bytes = Must(Serialize(graph)).bytes;
  return {{bytes.begin(), bytes.end()}};
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::span<const uint8_t> constants[] = {kWeights};
  const Result<Graph> graph = Deserialize({data, size}, constants);
  if (!graph) return 0;
  const SerializedGraph stored = test::Must(Serialize(*graph));
  const Graph again = test::Must(Deserialize(stored.bytes, stored.constants));
  test::FuzzRequire(test::Must(Serialize(again)).bytes == stored.bytes, "storing loses nothing");
  return 0;
}
