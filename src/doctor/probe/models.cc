// Field numbers are those of onnx.proto.
#include "doctor/probe/models.h"

#include <random>
#include <span>
#include <string>

namespace hexkiln::doctor {
namespace {

constexpr int kSide = 32;
constexpr int kIrVersion = 8;
constexpr int kOpset = 17;
enum ElementType : uint8_t { kFloat = 1, kUint8 = 2, kString = 8 };

// Inputs and weights lie in [-1, 1), and few sums outside [-4, 4).
constexpr uint8_t kZeroPoint = 128;
constexpr float kOperandScale = 1.0f / 128;
constexpr float kSumScale = 1.0f / 32;

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Number(int field, uint64_t value) { return Varint(field << 3) + Varint(value); }

std::string Bytes(int field, const std::string& bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string Node(const char* op, const std::vector<std::string>& inputs,
                 const std::string& output) {
  std::string node;
  for (const std::string& input : inputs) node += Bytes(1, input);
  return Bytes(1, node + Bytes(2, output) + Bytes(3, output + "_node") + Bytes(4, op));
}

// A scalar, or a square matrix.
template <class T>
std::string Constant(const char* name, const std::vector<T>& values) {
  const std::string dims = values.size() > 1 ? Number(1, kSide) + Number(1, kSide) : "";
  const std::string data(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return Bytes(
      5, dims + Number(2, sizeof(T) == 1 ? kUint8 : kFloat) + Bytes(8, name) + Bytes(9, data));
}

// `to` is `from`, rounded to steps of `scale`.
std::string Quantize(const std::string& from, const char* scale, const std::string& to) {
  return Node("QuantizeLinear", {from, scale, "zero"}, from + "_q") +
         Node("DequantizeLinear", {from + "_q", scale, "zero"}, to);
}

// From x to y.
std::vector<uint8_t> Model(ElementType type, const std::string& body) {
  const std::string dim = Bytes(1, Number(1, kSide));
  const std::string value_type = Bytes(2, Bytes(1, Number(1, type) + Bytes(2, dim + dim)));
  const std::string graph = body + Bytes(2, "probe") + Bytes(11, Bytes(1, "x") + value_type) +
                            Bytes(12, Bytes(1, "y") + value_type);
  const std::string model = Number(1, kIrVersion) + Bytes(7, graph) + Bytes(8, Number(2, kOpset));
  return {model.begin(), model.end()};
}

}  // namespace

std::vector<uint8_t> MinimalModel(bool quantized) {
  std::minstd_rand random;
  std::vector<uint8_t> steps;
  std::vector<float> weights;
  for (int i = 0; i < kSide * kSide; ++i) {
    steps.push_back(random() >> 8);
    weights.push_back(static_cast<float>(steps.back() - kZeroPoint) * kOperandScale);
  }
  if (!quantized) return Model(kFloat, Node("MatMul", {"x", "w"}, "y") + Constant("w", weights));
  return Model(kFloat, Quantize("x", "operand_scale", "a") +
                           Node("DequantizeLinear", {"w_q", "operand_scale", "zero"}, "w") +
                           Node("MatMul", {"a", "w"}, "sum") + Quantize("sum", "sum_scale", "y") +
                           Constant("w_q", steps) + Constant<uint8_t>("zero", {kZeroPoint}) +
                           Constant<float>("operand_scale", {kOperandScale}) +
                           Constant<float>("sum_scale", {kSumScale}));
}

std::vector<uint8_t> IdleModel() { return Model(kString, Node("Identity", {"x"}, "y")); }

}  // namespace hexkiln::doctor
