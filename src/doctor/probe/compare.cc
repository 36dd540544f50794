#include "doctor/probe/compare.h"

#include <cmath>
#include <cstring>

#include "base/fp16.h"

namespace hexkiln::doctor {
namespace {

using graph::DataType;

template <class T>
T Load(const host::Tensor& tensor, size_t index) {
  T value;
  std::memcpy(&value, &tensor.bytes[index * sizeof value], sizeof value);
  return value;
}

// Empty for a label.
std::optional<double> Quantity(const host::Tensor& tensor, size_t index) {
  switch (tensor.type) {
    case DataType::kFloat16:
      return HalfToFloat(Load<uint16_t>(tensor, index));
    case DataType::kFloat32:
      return Load<float>(tensor, index);
    case DataType::kFloat64:
      return Load<double>(tensor, index);
    case DataType::kUint8:
      return Load<uint8_t>(tensor, index);
    case DataType::kInt8:
      return Load<int8_t>(tensor, index);
    case DataType::kUint16:
      return Load<uint16_t>(tensor, index);
    case DataType::kInt16:
      return Load<int16_t>(tensor, index);
    default:
      return std::nullopt;
  }
}

}  // namespace

Result<double> Compare(const host::Tensor& actual, const host::Tensor& expected, double tolerance) {
  if (actual.type != expected.type || actual.shape != expected.shape) {
    return Failed("it is {} {}, not {} {}", TypeName(actual.type), graph::ShapeText(actual.shape),
                  TypeName(expected.type), graph::ShapeText(expected.shape));
  }
  const size_t width = ElementBytes(expected.type);
  double largest = 0, worst = 0;
  size_t worst_index = 0;
  for (size_t i = 0; i < expected.bytes.size() / width; ++i) {
    const std::optional<double> wanted = Quantity(expected, i);
    if (!wanted) {
      if (std::memcmp(&actual.bytes[i * width], &expected.bytes[i * width], width) == 0) continue;
      return Failed("element {} is another {}", i, TypeName(expected.type));
    }
    const double got = *Quantity(actual, i);
    if (std::isfinite(*wanted)) largest = std::max(largest, std::abs(*wanted));
    if (got == *wanted || (std::isnan(got) && std::isnan(*wanted))) continue;
    const double difference = std::abs(got - *wanted);
    if (!std::isfinite(difference))
      return Failed("element {} is {:.6g}, not {:.6g}", i, got, *wanted);
    if (difference > worst) std::tie(worst, worst_index) = std::pair(difference, i);
  }
  if (worst > tolerance * largest) {
    return Failed("element {} is {:.6g}, not {:.6g}; the tolerance is {:.3g}", worst_index,
                  *Quantity(actual, worst_index), *Quantity(expected, worst_index),
                  tolerance * largest);
  }
  return worst == 0 ? 0 : worst / largest;
}

}  // namespace hexkiln::doctor
