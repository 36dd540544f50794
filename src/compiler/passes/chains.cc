#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.h"
#include "graph/dense_calls.h"
#include "kernels/chain.h"

namespace hexkiln::compiler {
namespace {

using graph::Map;

// Longer chains would run out of registers.
constexpr size_t kMaxSteps = 6;
constexpr size_t kMaxInputs = 7;

// Up to this many elements, a trip into tiles costs more than it saves.
constexpr int64_t kFewElements = 1024;

constexpr float kSmallestNormalHalf = 0x1p-14f;

// Whether the tensor may hold what fp16 cannot, as attention masks do.
bool NeedsRange(const Rewriter& r, TensorId id, int depth = 6) {
  if (!graph::IsFloat(r[id].type)) return false;
  if (const auto& constant = r[id].constant) return !constant->FitsHalf();
  const Op* op = r.Producer(id);
  if (op == nullptr || depth == 0) return false;
  const bool passes_on =
      op->As<Map>() ? !op->As<Map>()->in_tiles : op->As<graph::Reshape>() || OnlyMovesElements(*op);
  return passes_on &&
         std::ranges::any_of(op->inputs, [&](TensorId x) { return NeedsRange(r, x, depth - 1); });
}

// Whether it keeps a divisor from zero, with an epsilon that fp16 would lose.
bool AppliesEpsilon(const Rewriter& r, const Op& op) {
  return std::ranges::any_of(std::array{MapOp::kAdd, MapOp::kMax}, [&](MapOp step) {
    const auto found = r.WithScalar(&op, step);
    return found && found->second != 0 && std::abs(found->second) < kSmallestNormalHalf;
  });
}

bool SuitsTiles(const Rewriter& r, const Op& op) {
  const auto is_float = [&](TensorId id) { return graph::IsFloat(r[id].type); };
  const auto is_mapped_densely = [&](TensorId id) {
    const Op* map = r.Made<Map>(r.SkipReshapes(id));
    return r[id].constant || (map != nullptr && !map->As<Map>()->in_tiles);
  };
  return kernels::CanChain(op.As<Map>()->steps[0].op) && is_float(op.output) &&
         !AppliesEpsilon(r, op) && std::ranges::all_of(op.inputs, is_float) &&
         std::ranges::none_of(op.inputs, [&](TensorId id) { return NeedsRange(r, id); }) &&
         !(r[op.output].size() <= kFewElements &&
           std::ranges::all_of(op.inputs, is_mapped_densely));
}

// `op`, with the chain that makes one of its inputs in front.
Op Join(const Op& first, const Op& op) {
  Op joined = {Map{.in_tiles = true}, {}, op.output, op.node};
  for (const Op* part : {&first, &op}) {
    for (const TensorId input : part->inputs) {
      if (input != first.output && std::ranges::count(joined.inputs, input) == 0)
        joined.inputs.push_back(input);
    }
  }
  std::vector<Map::Step>& steps = std::get<Map>(joined.primitive).steps;
  for (const Op* part : {&first, &op}) {
    const int first_step = std::ssize(joined.inputs) + std::ssize(steps);
    for (Map::Step step : part->As<Map>()->steps) {
      for (int& operand : step.operands) {
        if (operand >= std::ssize(part->inputs)) {
          operand += first_step - std::ssize(part->inputs);
        } else if (part->inputs[operand] == first.output) {
          operand = first_step - 1;
        } else {
          operand = std::ranges::find(joined.inputs, part->inputs[operand]) - joined.inputs.begin();
        }
      }
      steps.push_back(std::move(step));
    }
  }
  return joined;
}

bool FitsOneKernel(const Rewriter& r, const Op& op) {
  const auto tensors = std::ranges::count_if(op.inputs, [&](TensorId id) { return !r.Scalar(id); });
  return op.As<Map>()->steps.size() <= kMaxSteps && op.inputs.size() <= kMaxInputs &&
         tensors <= kernels::ChainKernel::kMaxTensors;
}

}  // namespace

void FormChains(Rewriter& r, Op& op) {
  if (!op.As<Map>() || !SuitsTiles(r, op)) return;
  std::get<Map>(op.primitive).in_tiles = true;
  for (const TensorId input : std::vector(op.inputs)) {
    const Op* first = r.Owned<Map>(input);
    if (first == nullptr || !first->As<Map>()->in_tiles || r[input].size() != r[op.output].size())
      continue;
    if (Op joined = Join(*first, op); FitsOneKernel(r, joined)) op = std::move(joined);
  }
}

}  // namespace hexkiln::compiler
