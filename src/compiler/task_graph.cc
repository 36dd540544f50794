#include "compiler/task_graph.h"

#include "compiler/estimates.h"

namespace hexkiln::compiler {

Task MakeTransfer(Argument to, Argument from, int64_t row_bytes, int64_t rows, int64_t to_stride,
                  int64_t from_stride) {
  if (to_stride == row_bytes && from_stride == row_bytes) row_bytes *= std::exchange(rows, 1);
  return {.kind = TaskKind::kTransfer,
          .timing = Timing::kWhenReady,
          .arguments = {Written(to), from, Number(row_bytes), Number(rows), Number(to_stride),
                        Number(from_stride)},
          .cycles = estimate::Transfer(row_bytes, rows),
          .work = row_bytes * rows};
}

}  // namespace hexkiln::compiler
