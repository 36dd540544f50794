// From ONNX Runtime's graph to the portable one.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <map>
#include <string>
#include <vector>

#include "graph/serialize.h"
#include "hexkiln/hexkiln.h"

namespace hexkiln::ep {

// Its constants are borrowed from ONNX Runtime, and last as long as the source graph does.
struct ImportedGraph {
  graph::Graph graph;
  std::vector<Ort::ConstNode> sources;  // of each node

  // By node index, why the portable graph cannot express a node. Such a node keeps its edges.
  std::map<size_t, std::string> inexpressible;
};

// A whole graph, to ask which nodes can run. It is given no outputs.
ImportedGraph Import(Ort::ConstGraph source);

// A partition, with the inputs and outputs of the node that replaces it, in that node's order.
graph::Graph Import(Ort::ConstGraph source, Ort::ConstNode fused);

// A graph in the form that the runtime takes.
class RuntimeGraph {
 public:
  explicit RuntimeGraph(const graph::Graph& graph);
  HexkilnGraph get() const;

 private:
  graph::SerializedGraph serialized_;
  std::vector<HexkilnBytes> constants_;
};

}  // namespace hexkiln::ep
