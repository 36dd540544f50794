#include "compiler/compiler.h"

#include "compiler/lower/lowering.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/order.h"
#include "graph/function_builder.h"

namespace hexkiln::compiler {
namespace {

// Each on cache lines of its own.
Result<std::vector<Port>> LayOut(const Function& function, std::span<const TensorId> ids) {
  std::vector<Port> ports;
  int64_t end = 0;
  for (const TensorId id : ids) {
    const Tensor& tensor = function.tensors[id];
    const int64_t offset = RoundUp(end, kernels::kVectorBytes);
    end = offset + tensor.size() * graph::ElementBytes(tensor.type);
    if (end > graph::kMaxTensorBytes)
      return Unsupported("the inputs or outputs are above the limit of 2 GiB");
    ports.push_back(
        {tensor.shape, static_cast<uint32_t>(offset), static_cast<uint32_t>(end - offset)});
  }
  return ports;
}

Status LowerAll(const Lowering& l, const graph::Graph& graph, const Program& program) {
  const auto place = [&](TensorId id, Region region, const Port& port) {
    return Dense{{l.writer.NewBuffer({port.bytes, false, Address{region, port.offset}})},
                 l[id].type};
  };
  for (int32_t i = 0; i < std::ssize(program.inputs); ++i) {
    const TensorId id = l.function.inputs[i];
    l.store.DefineInput(id, i, place(id, Region::kInputs, program.inputs[i]));
  }
  for (int32_t i = 0; i < std::ssize(l.function.ops); ++i) {
    const Op& op = l.function.ops[i];
    l.writer.Begin(i, op.node);
    if (Status lowered = Lower(l, op); !lowered)
      return Within(Describe(graph.nodes[op.node]), std::move(lowered));
  }
  l.writer.Begin(-1, -1);
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const TensorId id = l.function.outputs[i];
    if (l[id].size() > 0)
      HK_TRY(l.store.CopyTo(id, place(id, Region::kOutputs, program.outputs[i])));
  }
  return {};
}

}  // namespace

Result<Program> Compile(const graph::Specializer& model, std::span<const graph::TensorView> inputs,
                        const Options& options, kernels::KernelCache& kernels, Weights& weights) {
  Function function = HK_TRY(model.Specialize(inputs));
  if (options.trace) options.trace("specialize", ToText(function));
  for (const Pass& pass : kPasses) {
    Rewriter::Apply(function, pass.rule);
    if (options.trace) options.trace(pass.name, ToText(function));
  }

  Program program = {.inputs = HK_TRY(LayOut(function, function.inputs)),
                     .outputs = HK_TRY(LayOut(function, function.outputs))};
  for (const Op& op : function.ops) program.ops.push_back({PrimitiveName(op.primitive), op.node});

  kernels.Trim();
  TaskGraph tasks;
  TaskWriter writer(tasks, kernels, weights);
  TensorStore store(function, writer);
  HK_TRY(LowerAll({function, writer, store, options.vtcm_bytes}, model.graph(), program));
  OrderTasks(tasks);

  const Schedule schedule = HK_TRY(ScheduleTasks(tasks, options.vtcm_bytes, options.hvx_lanes));
  HK_TRY(Encode(schedule, tasks.constants, options.arch, options.min_hmx_cycles, program));
  program.checks = std::move(tasks.checks);
  return program;
}

}  // namespace hexkiln::compiler
