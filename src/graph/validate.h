#pragma once

#include "base/result.h"
#include "graph/graph.h"

namespace hexkiln::graph {

// Checks what all code may assume of a graph, whatever its operators: ids are in range, each value
// in use is defined once and before its use, shapes keep to the limits of tensor.h, and constants
// and literals have the size that their type and shape imply.
Status Validate(const Graph& graph);

}  // namespace hexkiln::graph
