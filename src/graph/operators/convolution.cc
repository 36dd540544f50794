// Operators on images: [batch, channels, height, width], or [batch, channels, width].
#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "graph/operators/operator.h"

namespace hexkiln::graph {
namespace {

using enum Types;
using List = std::vector<int64_t>;

constexpr int64_t kMaxTaps = 4096;
constexpr int64_t kMaxStep = 1 << 16;  // a stride, dilation or pad

// A pool takes this many taps at once; larger windows are pooled one axis at a time.
constexpr int kPooledTaps = 16;

// Below this many channels, tiles of channels would be mostly empty.
constexpr int64_t kFewChannels = 16;

// A window on a given image.
struct Placement {
  Window window;
  Shape shape;                    // of the output, with the input's channels
  std::array<int64_t, 2> padded;  // where the padding ends, in y and in x
};

Status CheckImages(const Shape& shape) {
  if (shape.size() == 3 || shape.size() == 4) return {};
  return Unsupported("only 1-D and 2-D images are supported, not {}", ShapeText(shape));
}

Status CheckTaps(Dims taps) {
  const auto in_range = [](int64_t count) { return count >= 1 && count <= kMaxTaps; };
  if (taps.size() != 1 && taps.size() != 2) {
    return Unsupported("only 1-D and 2-D windows are supported, not {}-D", taps.size());
  }
  if (std::ranges::all_of(taps, in_range) && in_range(ElementCount(taps))) return {};
  return Unsupported("a window has 1 to {} taps, not {}", kMaxTaps, ShapeText(taps));
}

Status CheckWindow(const Node& node, Dims taps) {
  HK_TRY(CheckTaps(taps));
  for (const std::string_view name : {"strides", "dilations", "pads"}) {
    const List values = node.Get<List>(name, {});
    const bool is_pads = name == "pads";
    if (!values.empty() && values.size() != taps.size() * (is_pads ? 2 : 1)) {
      return BadInput("{} has the wrong length for a {}-D window", name, taps.size());
    }
    const int64_t least = is_pads ? 0 : 1;
    if (std::ranges::any_of(values, [&](int64_t v) { return v < least || v > kMaxStep; })) {
      return Unsupported("{} must be from {} to {}", name, least, kMaxStep);
    }
  }
  const auto mode = node.Get<std::string>("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" || mode == "SAME_LOWER")
    return {};
  return BadInput("auto_pad is not NOTSET, VALID, SAME_UPPER or SAME_LOWER");
}

// The node has passed CheckWindow.
Result<Placement> Place(const Node& node, const Shape& image, Dims taps) {
  const size_t axes = taps.size();
  if (image.size() != axes + 2) {
    return BadInput("a {}-D window does not suit {}", axes, ShapeText(image));
  }
  const auto mode = node.Get<std::string>("auto_pad", "NOTSET");
  const auto attribute = [&](std::string_view name, size_t index, int fallback) {
    const List values = node.Get<List>(name, {});
    return values.empty() ? fallback : static_cast<int>(values[index]);
  };

  Placement placed = {.shape = image, .padded = {1, 1}};
  for (size_t i = 0; i < axes; ++i) {
    const bool is_x = i + 1 == axes;
    Window::Axis& axis = is_x ? placed.window.x : placed.window.y;
    axis = {static_cast<int>(taps[i]), attribute("strides", i, 1), attribute("dilations", i, 1)};
    const int64_t size = image[2 + i];
    const int64_t reach = axis.Source(0, axis.taps - 1) + 1;
    int64_t pads = 0;
    if (mode == "NOTSET") {
      axis.pad = attribute("pads", i, 0);
      pads = axis.pad + attribute("pads", axes + i, 0);
    } else if (mode != "VALID") {
      pads = std::max<int64_t>(RoundUp(size, axis.stride) - axis.stride + reach - size, 0);
      axis.pad = (pads + (mode == "SAME_LOWER")) / 2;
    }
    const int64_t travel = size + pads - reach;
    if (size == 0 || travel < 0) {
      return BadInput("the window is larger than the padded image {}", ShapeText(image));
    }
    int64_t outputs = travel / axis.stride + 1;
    // A last window may overhang the padding, but must start inside the image.
    if (node.Get<int64_t>("ceil_mode", 0) != 0 && travel % axis.stride != 0 &&
        axis.Source(outputs, 0) < size) {
      ++outputs;
    }
    placed.shape[2 + i] = outputs;
    placed.padded[is_x] = size + pads - axis.pad;
  }
  return placed;
}

// One value for each channel, shaped to broadcast over the input.
Result<TensorId> PerChannel(const Call& c, TensorId values, int64_t channels) {
  Shape shape(c.ShapeOf(0).size() - 1, 1);
  shape[0] = channels;
  return c.b.Reshape(values, shape);
}

Result<TensorId> Floats(const Call& c, Shape shape, std::span<const float> values) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes());
  return c.b.Source({c.TypeOf(0), std::move(shape), Constant::Copy(DataType::kFloat32, bytes)});
}

// Windows that abut are only another view of the image, and the convolution is a product.
Result<TensorId> ProjectPatches(const Call& c, const Window& w, const Shape& shape) {
  const Shape from = c.ShapeOf(0);
  const Shape steps = RowMajorStrides(from);
  const int64_t depth = from[1] * w.taps();
  View view = {0, {steps[0], w.y.taps * steps[2], w.x.taps, steps[1], steps[2], 1}};
  const TensorId patches =
      HK_TRY(c.b.Append(std::move(view), {c[0]}, c.TypeOf(0),
                        {shape[0], shape[2], shape[3], from[1], w.y.taps, w.x.taps}));
  TensorId product =
      HK_TRY(c.b.MatMul(HK_TRY(c.b.Reshape(patches, {shape[0], shape[2] * shape[3], depth})),
                        HK_TRY(c.b.Reshape(c[1], {shape[1], depth})), false, true));
  if (c.Has(2)) product = HK_TRY(c.b.Map(MapOp::kAdd, {product, c[2]}));
  return c.b.Reshape(HK_TRY(c.b.Transpose(product, {{0, 2, 1}})), shape);
}

Result<TensorId> Convolution(const Call& c) {
  const Shape image = c.ShapeOf(0);
  const Shape weights = c.ShapeOf(1);
  Placement placed = HK_TRY(Place(c.node, image, Dims(weights).subspan(2)));
  const auto groups = c.node.Get<int64_t>("group", 1);
  if (image[1] != weights[1] * groups) {
    return BadInput("the weights take {} channels, but the input is {}", weights[1] * groups,
                    ShapeText(image));
  }
  if (c.Has(2) && c.ShapeOf(2) != Shape{weights[0]}) {
    return BadInput("a bias of {} does not suit {} outputs", ShapeText(c.ShapeOf(2)), weights[0]);
  }
  placed.shape[1] = weights[0];

  const auto abuts = [&](const Window::Axis& axis, int index) {
    return axis.taps > 2 && axis == Window::Axis{axis.taps, axis.taps} &&
           placed.shape[index] * axis.taps <= image[index];
  };
  if (groups == 1 && image[1] < kFewChannels && abuts(placed.window.y, 2) &&
      abuts(placed.window.x, 3)) {
    return ProjectPatches(c, placed.window, placed.shape);
  }
  const TensorId sums =
      HK_TRY(c.b.Append(Conv{placed.window, groups}, {c[0], c[1]}, c.TypeOf(0), placed.shape));
  if (!c.Has(2)) return sums;
  return c.b.Map(MapOp::kAdd, {sums, HK_TRY(PerChannel(c, c[2], weights[0]))});
}

Status CheckConvolution(const Graph& graph, const Node& node) {
  const Value& weights = graph.values[node.inputs[1]];
  if (!weights.constant) return Unsupported("Conv is supported only with constant weights");
  const Shape& shape = *weights.shape;
  if (shape.size() < 2 || ElementCount(shape) == 0) {
    return BadInput("the weights are {}", ShapeText(shape));
  }
  const Dims taps = Dims(shape).subspan(2);
  if (const List stated = node.Get<List>("kernel_shape", {});
      !stated.empty() && !std::ranges::equal(stated, taps)) {
    return BadInput("kernel_shape does not match the weights {}", ShapeText(shape));
  }
  if (const auto groups = node.Get<int64_t>("group", 1); groups < 1 || shape[0] % groups != 0) {
    return BadInput("{} outputs cannot be divided into {} groups", shape[0], groups);
  }
  return CheckWindow(node, taps);
}

Result<Placement> PlacePool(const Call& c) {
  return Place(c.node, c.ShapeOf(0), c.node.Get<List>("kernel_shape", {}));
}

Status CheckPool(const Graph&, const Node& node) {
  return CheckWindow(node, node.Get<List>("kernel_shape", {}));
}

Status CheckMaxPool(const Graph& graph, const Node& node) {
  HK_TRY(CheckPool(graph, node));
  if (std::ranges::max(node.Get<List>("kernel_shape", {})) <= MaxPool::kMaxTaps) return {};
  return Unsupported("MaxPool is limited to {} taps along an axis", MaxPool::kMaxTaps);
}

Result<TensorId> Maximum(const Call& c) {
  const auto [window, shape, padded] = HK_TRY(PlacePool(c));
  if (window.taps() <= kPooledTaps || shape.size() == 3) {
    return c.b.Append(MaxPool{window}, {c[0]}, c.TypeOf(0), shape);
  }
  Shape narrower = c.ShapeOf(0);
  narrower[3] = shape[3];
  const TensorId rows = HK_TRY(c.b.Append(MaxPool{{.x = window.x}}, {c[0]}, c.TypeOf(0), narrower));
  return c.b.Append(MaxPool{{.y = window.y}}, {rows}, c.TypeOf(0), shape);
}

Result<TensorId> GlobalMaximum(const Call& c) {
  Shape shape = c.ShapeOf(0);
  HK_TRY(CheckImages(shape));
  if (ElementCount(Dims(shape).subspan(2)) == 0) return BadInput("the image is empty");
  // As one long row, which shrinks step by step.
  Shape row = {shape[0], shape[1], ElementCount(Dims(shape).subspan(2))};
  TensorId x = HK_TRY(c.b.Reshape(c[0], row));
  while (row[2] > 1) {
    const int taps = std::min<int64_t>(row[2], kPooledTaps);
    row[2] = CeilDiv(row[2], taps);
    x = HK_TRY(c.b.Append(MaxPool{{.x = {taps, taps}}}, {x}, c.TypeOf(0), row));
  }
  std::fill(shape.begin() + 2, shape.end(), 1);
  return c.b.Reshape(x, shape);
}

Result<TensorId> GlobalAverage(const Call& c) {
  Shape shape = c.ShapeOf(0);
  HK_TRY(CheckImages(shape));
  if (ElementCount(Dims(shape).subspan(2)) == 0) return BadInput("the image is empty");
  std::fill(shape.begin() + 2, shape.end(), 1);
  return c.b.Append(Mean{2, static_cast<int>(shape.size()) - 1}, {c[0]}, c.TypeOf(0), shape);
}

Status CheckGlobalPool(const Graph& graph, const Node& node) {
  const auto& shape = graph.values[node.inputs[0]].shape;
  return shape ? CheckImages(*shape) : Status{};
}

// For each output along an axis, all taps over those that lie from `begin` up to `end`.
std::vector<float> Shortfall(const Window::Axis& axis, int64_t outputs, int64_t begin,
                             int64_t end) {
  std::vector<float> factors(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    int inside = 0;
    for (int tap = 0; tap < axis.taps; ++tap) {
      inside += axis.Source(i, tap) >= begin && axis.Source(i, tap) < end;
    }
    factors[i] = static_cast<float>(axis.taps) / static_cast<float>(std::max(inside, 1));
  }
  return factors;
}

// A depthwise convolution, corrected where fewer taps count.
Result<TensorId> Average(const Call& c) {
  const Shape image = c.ShapeOf(0);
  const auto [w, shape, padded] = HK_TRY(PlacePool(c));
  const int64_t height = shape.size() == 4 ? image[2] : 1;
  const Window whole = {{static_cast<int>(height), w.y.stride},
                        {static_cast<int>(image.back()), w.x.stride}};
  const Shape plane(shape.begin() + 2, shape.end());
  if (w.y == whole.y && w.x == whole.x && ElementCount(plane) == 1) return GlobalAverage(c);

  const TensorId ones = HK_TRY(
      c.b.Source({c.TypeOf(0), {image[1], 1, w.taps()}, Constant::Filled(image[1] * w.taps(), 1)}));
  const TensorId means = HK_TRY(c.b.Append(Conv{w, image[1], 1 / static_cast<float>(w.taps())},
                                           {c[0], ones}, c.TypeOf(0), shape));
  const bool with_pads = c.node.Get<int64_t>("count_include_pad", 0) != 0;
  const std::vector<float> across =
      Shortfall(w.x, plane.back(), with_pads ? -w.x.pad : 0, with_pads ? padded[1] : image.back());
  std::vector<float> factors;
  for (const float down : Shortfall(w.y, ElementCount(plane) / plane.back(),
                                    with_pads ? -w.y.pad : 0, with_pads ? padded[0] : height)) {
    for (const float factor : across) factors.push_back(down * factor);
  }
  if (std::ranges::max(factors) == 1) return means;
  return c.b.Map(MapOp::kMul, {means, HK_TRY(Floats(c, plane, factors))});
}

Result<TensorId> BatchNormalization(const Call& c) {
  const Shape shape = c.ShapeOf(0);
  if (shape.size() < 2) return BadInput("the input {} has no channels", ShapeText(shape));
  std::vector<Constant> known;
  for (int i = 1; i <= 4; ++i) {
    if (known.emplace_back(HK_TRY(c.Known(i))).size() != shape[1]) {
      return BadInput("input {} does not have {} elements", i, shape[1]);
    }
  }
  const float epsilon = c.node.Get("epsilon", 1e-5f);
  std::vector<float> gains(shape[1]);
  std::vector<float> shifts(shape[1]);
  for (int64_t i = 0; i < shape[1]; ++i) {
    gains[i] = known[0].FloatAt(i) / std::sqrt(known[3].FloatAt(i) + epsilon);
    shifts[i] = known[1].FloatAt(i) - known[2].FloatAt(i) * gains[i];
  }
  const auto apply = [&](MapOp op, TensorId x, std::span<const float> values) -> Result<TensorId> {
    return c.b.Map(op, {x, HK_TRY(PerChannel(c, HK_TRY(Floats(c, {shape[1]}, values)), shape[1]))});
  };
  return apply(MapOp::kAdd, HK_TRY(apply(MapOp::kMul, c[0], gains)), shifts);
}

Status CheckBatchNormalization(const Graph& graph, const Node& node) {
  const auto is_constant = [&](ValueId id) { return graph.values[id].constant.has_value(); };
  if (node.Get<int64_t>("training_mode", 0) == 0 &&
      std::ranges::all_of(std::span(node.inputs).subspan(1, 4), is_constant)) {
    return {};
  }
  return Unsupported("BatchNormalization is supported only with constant statistics");
}

constexpr Operator kOperators[] = {
    {"AveragePool", 7, kLatestOpset, 1, kFloats, Average, 0, CheckPool},
    {"BatchNormalization", 9, kLatestOpset, 5, kFloats, BatchNormalization, 0,
     CheckBatchNormalization},
    {"Conv", 1, kLatestOpset, 2, kFloats, Convolution, 0, CheckConvolution},
    {"GlobalAveragePool", 1, kLatestOpset, 1, kFloats, GlobalAverage, 0, CheckGlobalPool},
    {"GlobalMaxPool", 1, kLatestOpset, 1, kFloats, GlobalMaximum, 0, CheckGlobalPool},
    {"MaxPool", 1, kLatestOpset, 1, kFloats, Maximum, 0, CheckMaxPool},
};

}  // namespace

std::span<const Operator> ConvolutionOperators() { return kOperators; }

}  // namespace hexkiln::graph
