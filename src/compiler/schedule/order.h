#pragma once

#include "compiler/task_graph.h"

namespace hexkiln::compiler {

// Moves each task to where its Timing says, and drops those that are never needed. That is what
// pipelines one op into the next, block by block.
void OrderTasks(TaskGraph& graph);

}  // namespace hexkiln::compiler
