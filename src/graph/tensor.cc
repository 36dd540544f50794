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
};

TypeInfo Info(DataType type) {
  for (const TypeInfo& info : kTypes) {
    if (info.type == type) return info;
  }
  return {type, "unknown", 0};
}

}  // namespace

std::string_view TypeName(DataType type) { return Info(type).name; }

int ElementBytes(DataType type) { return Info(type).bytes; }

int64_t ElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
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
