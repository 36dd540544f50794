#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "graph/tensor.h"

namespace hexkiln::graph {

// The elements of a tensor that is known before the program runs. Copies share them.
struct Constant {
  DataType type = DataType::kUnknown;  // as stored: large fp32 weights are kept as fp16
  std::shared_ptr<const std::vector<uint8_t>> bytes;
  // Which of the model's constants this is, so that it is packed once for all input shapes.
  // Negative for one that was derived.
  int32_t identity = -1;

  static Constant Copy(DataType type, std::span<const uint8_t> bytes);
  static Constant Filled(int64_t count, float value);

  // Copies a model's constant, as fp16 if it is a large fp32 matrix within that range.
  static Constant OfModel(int32_t identity, const TensorView& tensor);

  int64_t size() const { return std::ssize(*bytes) / ElementBytes(type); }
  float FloatAt(int64_t index) const;
  int64_t IntAt(int64_t index) const;
  std::vector<int64_t> Ints() const;

  bool FitsHalf() const;
};

// Whether the elements are floats that are all finite as fp16.
bool FitsHalf(DataType type, std::span<const uint8_t> bytes);

inline bool IsFloat(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16;
}

}  // namespace hexkiln::graph
