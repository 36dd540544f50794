#include "ep/import.h"

#include <algorithm>
#include <unordered_map>

#include "ep/guard.h"

namespace hexkiln::ep {
namespace {

using graph::DataType;
using graph::ValueId;

template <class Value>
std::span<const uint8_t> BytesOf(const Value& tensor) {
  return {static_cast<const uint8_t*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

// The type stays unknown for whatever is not a tensor that the portable graph can hold.
graph::Value Describe(Ort::ConstValueInfo source) {
  graph::Value value{.name = source.GetName()};
  const OrtTypeInfo* pointer = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(source, &pointer)).IsOK()) return value;
  const Ort::ConstTypeInfo type(pointer);
  if (pointer == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return value;

  const auto tensor = type.GetTensorTypeAndShapeInfo();
  if (tensor.GetDimensionsCount() > graph::kMaxRank) return value;
  value.type = graph::TypeFromOnnx(tensor.GetElementType());
  if (tensor.HasShape()) {
    value.shape = tensor.GetShape();
    for (int64_t& size : *value.shape) size = std::max(size, graph::kDynamic);
  }
  return value;
}

template <class T>
T ReadOne(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> ReadMany(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

std::optional<graph::Attribute> ReadLiteral(Ort::ConstOpAttr attribute) {
  Ort::Value tensor;
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const DataType type = graph::TypeFromOnnx(info.GetElementType());
  if (!graph::TensorBytes(type, info.GetShape())) return std::nullopt;
  const std::span<const uint8_t> bytes = BytesOf(tensor);
  return graph::Literal{type, info.GetShape(), {bytes.begin(), bytes.end()}};
}

std::optional<graph::Attribute> Read(Ort::ConstOpAttr attribute) {
  OrtOpAttrType type{};
  if (!Ort::Status(Ort::GetApi().OpAttr_GetType(attribute, &type)).IsOK()) return std::nullopt;
  switch (type) {
    case ORT_OP_ATTR_INT:
      return ReadOne<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return ReadOne<float>(attribute);
    case ORT_OP_ATTR_STRING:
      return ReadOne<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return ReadMany<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS:
      return ReadMany<float>(attribute);
    case ORT_OP_ATTR_TENSOR:
      return ReadLiteral(attribute);
    default:
      return std::nullopt;
  }
}

class Importer {
 public:
  // The value of that name, which is new if it has not been seen.
  ValueId Define(Ort::ConstValueInfo source) {
    if (source == nullptr) return graph::kAbsent;
    const auto [entry, added] = ids_.try_emplace(source.GetName(), graph().values.size());
    if (added) graph().values.push_back(Describe(source));
    return entry->second;
  }

  // What no node has produced is a constant or an input: the model's, one that overrides an
  // initializer, or one from an enclosing graph.
  ValueId Use(Ort::ConstValueInfo source) {
    const size_t known = graph().values.size();
    const ValueId id = Define(source);
    if (graph().values.size() == known) return id;

    graph::Value& value = graph().values[id];
    if (value.type != DataType::kUnknown && source.IsConstantInitializer()) {
      Ort::ConstValue tensor;
      if (const Ort::Status status = source.GetInitializer(tensor); !status.IsOK()) {
        Throw(BadInput("cannot read initializer '{}': {}", value.name, status.GetErrorMessage()));
      }
      value.shape = tensor.GetTensorTypeAndShapeInfo().GetShape();
      value.constant = BytesOf(tensor);
    } else {
      graph().inputs.push_back(id);
    }
    return id;
  }

  void AddNodes(Ort::ConstGraph source) {
    result_.sources = source.GetNodes();
    for (const Ort::ConstNode node : result_.sources) graph().nodes.push_back(Convert(node));
  }

  graph::Graph& graph() { return result_.graph; }
  ImportedGraph Finish() { return std::move(result_); }

 private:
  graph::Node Convert(Ort::ConstNode source) {
    graph::Node node{.name = source.GetName(),
                     .domain = source.GetDomain(),
                     .op = source.GetOperatorType(),
                     .since_version = source.GetSinceVersion()};
    for (const auto input : source.GetInputs()) node.inputs.push_back(Checked(Use(input)));
    for (const auto input : source.GetImplicitInputs()) node.inputs.push_back(Use(input));
    for (const auto output : source.GetOutputs()) node.outputs.push_back(Checked(Define(output)));
    // Nodes need no name, and messages need one.
    for (const ValueId id : node.outputs) {
      if (node.name.empty() && id != graph::kAbsent) node.name = graph().values[id].name;
    }
    for (const Ort::ConstOpAttr attribute : source.GetAttributes()) {
      if (auto value = Read(attribute)) {
        node.attributes.emplace(attribute.GetName(), *std::move(value));
      } else {
        Refuse(fmt::format("attribute '{}' is not numbers, a string or a tensor",
                           attribute.GetName()));
      }
    }
    return node;
  }

  ValueId Checked(ValueId id) {
    if (id != graph::kAbsent && graph().values[id].type == DataType::kUnknown) {
      Refuse(fmt::format("'{}' is not a tensor of a supported type and rank",
                         graph().values[id].name));
    }
    return id;
  }

  void Refuse(const std::string& reason) {
    result_.inexpressible.try_emplace(graph().nodes.size(), reason);
  }

  ImportedGraph result_;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

ImportedGraph Import(Ort::ConstGraph source) {
  Importer importer;
  importer.AddNodes(source);
  return importer.Finish();
}

graph::Graph Import(Ort::ConstGraph source, Ort::ConstNode fused) {
  Importer importer;
  for (const auto input : fused.GetInputs())
    importer.graph().inputs.push_back(importer.Define(input));
  importer.AddNodes(source);
  for (const auto output : fused.GetOutputs()) {
    importer.graph().outputs.push_back(importer.Define(output));
  }
  return importer.Finish().graph;
}

RuntimeGraph::RuntimeGraph(const graph::Graph& graph)
    : serialized_(OrThrow(graph::Serialize(graph))) {
  for (const auto bytes : serialized_.constants) constants_.push_back({bytes.data(), bytes.size()});
}

HexkilnGraph RuntimeGraph::get() const {
  return {
      {serialized_.bytes.data(), serialized_.bytes.size()}, constants_.data(), constants_.size()};
}

}  // namespace hexkiln::ep
