#include "graph/tensor.h"

#include <functional>
#include <numeric>

namespace hexkiln::graph {
namespace {

struct TypeInfo {
  DataType type;
  std::string_view name;
  int bytes;
};

constexpr TypeInfo kTypes[] = {
    {DataType::kFloat32, "float32", 4}, {DataType::kFloat16, "float16", 2},
    {DataType::kFloat64, "float64", 8}, {DataType::kUint8, "uint8", 1},
    {DataType::kInt8, "int8", 1},       {DataType::kUint16, "uint16", 2},
    {DataType::kInt16, "int16", 2},     {DataType::kInt32, "int32", 4},
    {DataType::kInt64, "int64", 8},     {DataType::kBool, "bool", 1},
    {DataType::kUint32, "uint32", 4},   {DataType::kUint64, "uint64", 8},
};

TypeInfo Info(DataType type) {
  for (const TypeInfo& info : kTypes) {
    if (info.type == type) return info;
  }
  return {type, "unknown", 0};
}

}  // namespace

DataType TypeFromOnnx(int64_t number) {
  for (const TypeInfo& info : kTypes) {
    if (static_cast<int64_t>(info.type) == number) return info.type;
  }
  return DataType::kUnknown;
}

std::string_view TypeName(DataType type) { return Info(type).name; }

int ElementBytes(DataType type) { return Info(type).bytes; }

int64_t ElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Result<size_t> TensorBytes(DataType type, std::span<const int64_t> shape) {
  if (ElementBytes(type) == 0) return BadInput("the element type is not one that Hexkiln knows");
  if (shape.size() > kMaxRank) {
    return BadInput("the rank is {}; the limit is {}", shape.size(), kMaxRank);
  }
  int64_t extent = 1;  // leaves out zeros, so that no partial product overflows either
  for (const int64_t size : shape) {
    if (size < 0) return BadInput("the shape has the negative size {}", size);
    if (size > kMaxElements / extent) {
      return BadInput("the shape {} has more than 2^48 elements", ShapeText(shape));
    }
    if (size > 0) extent *= size;
  }
  return ElementCount(shape) * ElementBytes(type);
}

Status CheckTensorBytes(DataType type, std::span<const int64_t> shape, size_t bytes) {
  const size_t expected = HK_TRY(TensorBytes(type, shape));
  if (bytes == expected) return {};
  return BadInput("{} {} takes {} bytes, not {}", TypeName(type), ShapeText(shape), expected,
                  bytes);
}

std::string ShapeText(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += 'x';
    text += size < 0 ? "?" : std::to_string(size);
  }
  return text.empty() ? "scalar" : text;
}

}  // namespace hexkiln::graph
