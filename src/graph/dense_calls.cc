#include "graph/dense_calls.h"

#include "graph/shapes.h"

namespace hexkiln::graph {
namespace {

using protocol::Element;
using protocol::Walk;

struct Operand {
  Shape strides;
  int element_bytes;
};

// Drops axes of size 1, and joins neighbours that every operand steps through evenly.
Walk MakeWalk(const Shape& shape, std::span<const Operand> operands) {
  Walk walk = {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto bytes = [&](size_t i) {
      return operands[i].strides[axis] * operands[i].element_bytes;
    };
    bool joins = walk.rank > 0;
    for (size_t i = 0; joins && i < operands.size(); ++i) {
      joins = walk.stride[i][walk.rank - 1] == bytes(i) * shape[axis];
    }
    if (!joins) walk.size[walk.rank++] = 1;
    walk.size[walk.rank - 1] *= shape[axis];
    for (size_t i = 0; i < operands.size(); ++i) walk.stride[i][walk.rank - 1] = bytes(i);
  }
  if (walk.rank == 0) walk.size[walk.rank++] = 1;
  return walk;
}

protocol::CopyParameters MakeCopy(const Shape& shape, Shape to, Shape from, int element_bytes) {
  const Operand operands[] = {{std::move(to), element_bytes}, {std::move(from), element_bytes}};
  protocol::CopyParameters copy = {MakeWalk(shape, operands), static_cast<uint32_t>(element_bytes)};
  Walk& walk = copy.walk;
  const uint32_t inner = walk.rank - 1;
  if (walk.stride[0][inner] == element_bytes && walk.stride[1][inner] == element_bytes) {
    copy.run_bytes *= std::exchange(walk.size[inner], 1);
    walk.rank = std::max(inner, 1u);
  }
  return copy;
}

std::vector<DenseCall> ConcatCalls(const Function& function, const Op& op, int element_bytes) {
  const int axis = op.As<Concat>()->axis;
  const Shape strides = RowMajorStrides(function.tensors[op.output].shape);
  std::vector<DenseCall> calls;
  int64_t position = 0;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    const Shape& part = function.tensors[op.inputs[i]].shape;
    calls.push_back({MakeCopy(part, strides, RowMajorStrides(part), element_bytes),
                     position * strides[axis] * element_bytes,
                     {{i}}});
    position += part[axis];
  }
  return calls;
}

DenseCall GatherCall(const Function& function, const Op& op, DataType index_type,
                     int element_bytes) {
  const int axis = op.As<Gather>()->axis;
  const Dims data = function.tensors[op.inputs[0]].shape;
  protocol::GatherParameters gather;
  gather.outer = ElementCount(data.first(axis));
  gather.axis_size = data[axis];
  gather.index_count = function.tensors[op.inputs[1]].size();
  gather.index_bytes = ElementBytes(index_type);
  gather.run_bytes = ElementCount(data.subspan(axis + 1)) * element_bytes;
  gather.out_stride = gather.index_count * gather.run_bytes;
  return {gather, 0, {{0}, {1}}};
}

DenseCall MapCall(const Function& function, const Op& op, std::span<const DataType> stored,
                  DataType out) {
  const Map::Step& step = op.As<Map>()->steps.front();
  const Shape& shape = function.tensors[op.output].shape;
  protocol::MapParameters map = {.op = step.op, .type = {*ElementOf(out)}};
  std::vector<Operand> operands = {{RowMajorStrides(shape), ElementBytes(out)}};
  DenseCall call;
  for (const int index : step.operands) {
    map.type[++map.input_count] = *ElementOf(stored[index]);
    operands.push_back({BroadcastStrides(function.tensors[op.inputs[index]].shape, shape),
                        ElementBytes(stored[index])});
    call.inputs.push_back({index});
  }
  map.walk = MakeWalk(shape, operands);
  call.parameters = map;
  return call;
}

DenseCall RowCall(const Function& function, const Op& op, std::span<const DataType> stored,
                  DataType out) {
  using protocol::RowOp;
  const Tensor& tensor = function.tensors[op.output];
  const int64_t cols = tensor.shape.empty() ? 1 : tensor.shape.back();
  const Operand operands[] = {{{cols}, ElementBytes(out)}, {{cols}, ElementBytes(stored[0])}};
  protocol::RowParameters rows = {.walk = MakeWalk({tensor.size() / cols}, operands),
                                  .cols = static_cast<uint32_t>(cols),
                                  .op = RowOp::kSoftmax,
                                  .has_gain = op.Input(Norm::kGain) != kNoTensor,
                                  .has_shift = op.Input(Norm::kShift) != kNoTensor,
                                  .type = {*ElementOf(out)}};
  if (const Mask* mask = op.As<Mask>()) {
    rows.op = RowOp::kMask;
    rows.constant = mask->flattened_at;
  } else if (const Norm* norm = op.As<Norm>()) {
    rows.op = norm->centred ? RowOp::kLayerNorm : RowOp::kRmsNorm;
    rows.constant = norm->epsilon;
  }
  DenseCall call;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (op.inputs[i] == kNoTensor) continue;
    call.inputs.push_back({i});
    rows.type[call.inputs.size()] = *ElementOf(stored[i]);
  }
  call.parameters = rows;
  return call;
}

}  // namespace

std::optional<Element> ElementOf(DataType type) {
  switch (type) {
    case DataType::kFloat32:
      return Element::kFloat32;
    case DataType::kFloat16:
      return Element::kFloat16;
    case DataType::kInt64:
      return Element::kInt64;
    case DataType::kInt32:
      return Element::kInt32;
    case DataType::kInt8:
      return Element::kInt8;
    case DataType::kUint8:
      return Element::kUint8;
    case DataType::kBool:
      return Element::kBool;
    default:
      return std::nullopt;
  }
}

std::span<const uint8_t> DenseCall::parameter_bytes() const {
  return std::visit(
      [](const auto& p) {
        return std::span<const uint8_t>(reinterpret_cast<const uint8_t*>(&p), sizeof p);
      },
      parameters);
}

bool HasDenseCalls(const Op& op) {
  return OnlyMovesElements(op) || (op.As<Map>() && op.As<Map>()->steps.size() == 1);
}

bool OnlyMovesElements(const Op& op) { return op.As<View>() || op.As<Concat>() || op.As<Gather>(); }

std::vector<DenseCall> DenseCalls(const Function& function, const Op& op,
                                  std::span<const DataType> stored, DataType out) {
  const int element_bytes = ElementBytes(out);
  if (const View* view = op.As<View>()) {
    const Shape& shape = function.tensors[op.output].shape;
    return {{MakeCopy(shape, RowMajorStrides(shape), view->strides, element_bytes),
             0,
             {{0, view->offset * element_bytes}}}};
  }
  if (op.As<Concat>()) return ConcatCalls(function, op, element_bytes);
  if (op.As<Gather>()) return {GatherCall(function, op, stored[1], element_bytes)};
  if (op.As<Map>()) return {MapCall(function, op, stored, out)};
  return {RowCall(function, op, stored, out)};
}

}  // namespace hexkiln::graph
