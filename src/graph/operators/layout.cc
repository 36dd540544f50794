// Operators that rearrange elements, or make them from shapes.
#include <algorithm>
#include <numeric>

#include "base/math.h"
#include "graph/operators/operator.h"

namespace hexkiln::graph {
namespace {

using enum Types;

Result<TensorId> Identity(const Call& c) { return c[0]; }

Result<TensorId> ReshapeTo(const Call& c) {
  const Shape from = c.ShapeOf(0);
  Shape shape = HK_TRY(c.Known(1)).Ints();
  for (size_t i = 0; i < std::min(shape.size(), from.size()); ++i) {
    if (shape[i] == 0 && c.node.Get<int64_t>("allowzero", 0) == 0) shape[i] = from[i];
  }
  if (const auto inferred = std::ranges::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    const auto known = static_cast<int64_t>(HK_TRY(TensorBytes(DataType::kUint8, shape)));
    *inferred = known == 0 ? 0 : ElementCount(from) / known;
  }
  return c.b.Reshape(c[0], shape);
}

Result<TensorId> Flatten(const Call& c) {
  const Shape shape = c.ShapeOf(0);
  const auto named = c.node.Get<int64_t>("axis", 1);
  const int axis = named == std::ssize(shape) ? named : HK_TRY(NormalizeAxis(named, shape.size()));
  return c.b.Reshape(
      c[0], {ElementCount(Dims(shape).first(axis)), ElementCount(Dims(shape).subspan(axis))});
}

Result<std::vector<bool>> MarkAxes(std::span<const int64_t> axes, size_t rank) {
  std::vector<bool> marked(rank);
  for (const int64_t named : axes) {
    const int axis = HK_TRY(NormalizeAxis(named, rank));
    if (marked[axis]) return BadInput("axis {} is named twice", axis);
    marked[axis] = true;
  }
  return marked;
}

Result<TensorId> Squeeze(const Call& c) {
  const Shape from = c.ShapeOf(0);
  const std::vector<int64_t> axes = HK_TRY(c.Ints(1, "axes"));
  const std::vector<bool> named = HK_TRY(MarkAxes(axes, from.size()));
  Shape shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (axes.empty() ? from[i] != 1 : !named[i]) shape.push_back(from[i]);
  }
  return c.b.Reshape(c[0], shape);
}

Result<TensorId> Unsqueeze(const Call& c) {
  Shape shape = c.ShapeOf(0);
  const std::vector<int64_t> axes = HK_TRY(c.Ints(1, "axes"));
  const std::vector<bool> named = HK_TRY(MarkAxes(axes, shape.size() + axes.size()));
  for (size_t i = 0; i < named.size(); ++i) {
    if (named[i]) shape.insert(shape.begin() + i, 1);
  }
  return c.b.Reshape(c[0], shape);
}

Result<TensorId> Transpose(const Call& c) {
  std::vector<int64_t> reversed(c.ShapeOf(0).size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return c.b.Transpose(c[0], c.node.Get("perm", reversed));
}

Result<TensorId> Expand(const Call& c) { return c.b.Broadcast(c[0], HK_TRY(c.Known(1)).Ints()); }

// How many of start, start + step, ... come before `end`. No value overflows it.
uint64_t StepsBetween(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end <= start : end >= start) return 0;
  const uint64_t distance = static_cast<uint64_t>(std::max(start, end)) - std::min(start, end);
  return (distance - 1) / (step > 0 ? step : -static_cast<uint64_t>(step)) + 1;
}

Result<TensorId> Slice(const Call& c) {
  const std::vector<int64_t> starts = HK_TRY(c.Ints(1, "starts"));
  const std::vector<int64_t> ends = HK_TRY(c.Ints(2, "ends"));
  std::vector<int64_t> axes = HK_TRY(c.Ints(3, "axes"));
  std::vector<int64_t> steps = HK_TRY(c.Ints(4, "steps"));
  if (steps.empty()) steps.assign(starts.size(), 1);
  if (axes.empty()) {
    axes.resize(starts.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    return BadInput("starts, ends, axes and steps differ in length");
  }

  Shape shape = c.ShapeOf(0);
  View view = {0, RowMajorStrides(shape)};
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = HK_TRY(NormalizeAxis(axes[i], shape.size()));
    const int64_t size = shape[axis];
    if (steps[i] == 0) return BadInput("a step is 0");
    if (size == 0) continue;
    const int64_t backwards = steps[i] < 0;
    const auto wrap = [&](int64_t index) { return index < 0 ? index + size : index; };
    const int64_t start = std::clamp<int64_t>(wrap(starts[i]), 0, size - backwards);
    const int64_t end = std::clamp(wrap(ends[i]), -backwards, size - backwards);
    shape[axis] = StepsBetween(start, end, steps[i]);
    view.offset += start * view.strides[axis];
    if (shape[axis] > 1) view.strides[axis] *= steps[i];
  }
  return c.b.Append(std::move(view), {c[0]}, c.TypeOf(0), shape);
}

Result<TensorId> Split(const Call& c) {
  Shape shape = c.ShapeOf(0);
  const int axis = HK_TRY(NormalizeAxis(c.node.Get<int64_t>("axis", 0), shape.size()));
  const int64_t total = shape[axis];
  const int64_t count = std::ssize(c.node.outputs);
  std::vector<int64_t> sizes = HK_TRY(c.Ints(1, "split"));
  if (sizes.empty()) {
    sizes.assign(count, CeilDiv(total, count));
    sizes.back() = total - (count - 1) * sizes.front();
  }
  const auto is_size = [&](int64_t size) { return size >= 0 && size <= total; };
  if (std::ssize(sizes) != count || !std::ranges::all_of(sizes, is_size) ||
      std::reduce(sizes.begin(), sizes.end()) != total) {
    return BadInput("the sizes do not split {} into {} parts", total, count);
  }
  View view = {0, RowMajorStrides(shape)};
  view.offset = std::reduce(sizes.begin(), sizes.begin() + c.output) * view.strides[axis];
  shape[axis] = sizes[c.output];
  return c.b.Append(std::move(view), {c[0]}, c.TypeOf(0), shape);
}

Result<TensorId> Concatenate(const Call& c) {
  Shape shape = c.ShapeOf(0);
  const int axis = HK_TRY(NormalizeAxis(c.node.Get<int64_t>("axis", 0), shape.size()));
  shape[axis] = 0;
  std::vector<TensorId> parts;
  for (size_t i = 0; c.Has(i); ++i) {
    Shape part = c.ShapeOf(i);
    const int64_t length = part.size() == shape.size() ? std::exchange(part[axis], shape[axis]) : 0;
    if (part != shape) {
      return BadInput("cannot join {} to {}", ShapeText(c.ShapeOf(i)), ShapeText(c.ShapeOf(0)));
    }
    shape[axis] += length;
    // The cast undoes the narrowing of a constant, so that all parts are stored alike.
    if (length > 0) parts.push_back(HK_TRY(c.b.Cast(c[i], c.TypeOf(0))));
  }
  return c.b.Append(Concat{axis}, std::move(parts), c.TypeOf(0), shape);
}

Result<TensorId> GatherFrom(const Call& c) {
  const Shape from = c.ShapeOf(0);
  const Shape indices = c.ShapeOf(1);
  const int axis = HK_TRY(NormalizeAxis(c.node.Get<int64_t>("axis", 0), from.size()));
  if (c.TypeOf(1) != DataType::kInt64 && c.TypeOf(1) != DataType::kInt32) {
    return BadInput("the indices are {}", TypeName(c.TypeOf(1)));
  }
  if (from[axis] == 0 && ElementCount(indices) > 0) return BadInput("an index is out of range");
  Shape shape = from;
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());

  // One known index is a slice.
  if (const auto& known = c.b[c[1]].constant; known && indices.empty()) {
    const int64_t index = known->IntAt(0);
    if (index < -from[axis] || index >= from[axis])
      return BadInput("index {} is out of range", index);
    View view = {0, RowMajorStrides(from)};
    view.offset = (index < 0 ? index + from[axis] : index) * view.strides[axis];
    view.strides.erase(view.strides.begin() + axis);
    return c.b.Append(std::move(view), {c[0]}, c.TypeOf(0), shape);
  }
  return c.b.Append(Gather{axis}, {c[0], c[1]}, c.TypeOf(0), shape);
}

Result<TensorId> ShapeAsTensor(const Call& c) {
  const Shape shape = c.ShapeOf(0);
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t value = c.node.Get(name, fallback);
    return std::clamp<int64_t>(value < 0 ? value + rank : value, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t count = std::max<int64_t>(bound("end", rank) - start, 0);
  return c.b.Ints({count}, Dims(shape).subspan(start, count));
}

Result<TensorId> ConstantOfShape(const Call& c) {
  const Literal value = c.node.Get("value", Literal{DataType::kFloat32, {1}, {0, 0, 0, 0}});
  if (ElementCount(value.shape) != 1) return BadInput("the value is not a single element");
  const TensorId scalar =
      HK_TRY(c.b.Source({value.type, {}, Constant::Copy(value.type, value.bytes)}));
  return c.b.Broadcast(scalar, HK_TRY(c.Known(0)).Ints());
}

Result<TensorId> Range(const Call& c) {
  int64_t bounds[3];
  for (int i = 0; i < 3; ++i) {
    const Constant bound = HK_TRY(c.Known(i));
    if (bound.size() != 1) return BadInput("input {} is not a scalar", i);
    bounds[i] = bound.IntAt(0);
  }
  const auto [start, limit, delta] = bounds;
  if (delta == 0) return BadInput("the step is 0");
  const uint64_t count = StepsBetween(start, limit, delta);
  if (count > kMaxTensorBytes / sizeof(int64_t))
    return Unsupported("the range is above the limit of 2 GiB");
  std::vector<int64_t> values(count);
  for (uint64_t i = 0; i < count; ++i) values[i] = start + i * delta;
  return c.b.Cast(c.b.Ints({std::ssize(values)}, values), c.TypeOf(0));
}

Status CheckRange(const Graph& graph, const Node& node) {
  if (IsFloat(graph.values[node.inputs[0]].type)) return Unsupported("Range takes only integers");
  return {};
}

constexpr Operator kOperators[] = {
    {"Concat", 4, kLatestOpset, 1, kAll, Concatenate},
    {"ConstantOfShape", 9, kLatestOpset, 1, kAll, ConstantOfShape, 0b1},
    {"Expand", 8, kLatestOpset, 2, kAll, Expand, 0b10},
    {"Flatten", 1, kLatestOpset, 1, kAll, Flatten},
    {"Gather", 1, kLatestOpset, 2, kAll, GatherFrom},
    {"Identity", 1, kLatestOpset, 1, kAll, Identity},
    {"Range", 11, kLatestOpset, 3, kAll, Range, 0b111, CheckRange},
    {"Reshape", 5, kLatestOpset, 2, kAll, ReshapeTo, 0b10},
    {"Shape", 1, kLatestOpset, 1, kAll, ShapeAsTensor},
    {"Slice", 1, kLatestOpset, 1, kAll, Slice, 0b11110},
    {"Split", 2, kLatestOpset, 1, kAll, Split, 0b10, nullptr, true},
    {"Squeeze", 1, kLatestOpset, 1, kAll, Squeeze, 0b10},
    {"Transpose", 1, kLatestOpset, 1, kAll, Transpose},
    {"Unsqueeze", 1, kLatestOpset, 1, kAll, Unsqueeze, 0b10},
};

}  // namespace

std::span<const Operator> LayoutOperators() { return kOperators; }

}  // namespace hexkiln::graph
