#include "kernels/chain.h"

#include <array>

#include "kernels/functions.h"

namespace hexkiln::kernels {
namespace {

using jit::Builder;
using jit::Hf;
using jit::Vec;
using jit::Wide;
using protocol::MapOp;

// A value in whichever forms it has been needed in so far.
struct Value {
  std::optional<Hf> half;
  std::optional<Wide> wide;
  bool half_is_exact = true;
};

// Evaluates a chain on one vector of a tile.
class Evaluator {
 public:
  Evaluator(const OverflowWatch& watch, int index, Extent valid)
      : watch_(watch), index_(index), valid_(valid) {}

  // Padding is cleared first: it may hold anything, and must not pass for an overflow.
  Hf Checked(Vec x) const { return watch_.See(KeepValid(x, index_, valid_)); }

  Hf Half(Value& value) const {
    if (!value.half) value = {Checked(ToHf(*value.wide)), value.wide, false};
    return *value.half;
  }

  Value Apply(MapOp op, Value& a, Value& b) const {
    switch (op) {
      case MapOp::kAdd:
        return {.wide = Widened(a) + Widened(b)};
      case MapOp::kSub:
        return {.wide = Widened(a) - Widened(b)};
      case MapOp::kMul:
        if (IsExact(a) && IsExact(b)) return {.wide = WideProduct(*a.half, *b.half)};
        return {.wide = Widened(a) * Widened(b)};
      case MapOp::kMin:
        return {Min(Half(a), Half(b))};
      case MapOp::kMax:
        return {Max(Half(a), Half(b))};
      case MapOp::kGelu:
        return {Gelu(Half(a))};
      case MapOp::kTanh:
        return {.wide = Tanh(Half(a))};
      case MapOp::kErf:
        return {.wide = Erf(Half(a))};
      case MapOp::kSigmoid:
        return {.wide = Sigmoid(Half(a))};
      default:
        return a;
    }
  }

 private:
  static bool IsExact(const Value& value) { return value.half && value.half_is_exact; }

  static Wide Widened(Value& value) {
    if (!value.wide) value.wide = Widen(*value.half);
    return *value.wide;
  }

  const OverflowWatch& watch_;
  int index_;
  Extent valid_;
};

Value Constant(Builder& b, float value) {
  const jit::Qf32 wide = ToQf32(SplatSf(b, value));
  return {SplatHf(b, value), Wide{wide, wide}, HalfToFloat(FloatToHalf(value)) == value};
}

Value LoadInput(const ChainKernel::Input& input, jit::Pointer tile, int index) {
  Vec x = Load(tile, index * kVectorBytes);
  if (input.one_row) x = InterleaveEvenH(x, x);
  if (input.one_col) {
    std::array<uint8_t, kVectorBytes> to_first_word;
    for (int i = 0; i < kVectorBytes; ++i) to_first_word[i] = i & ~3;
    x = Delta(x, x.builder->Table(to_first_word));
  }
  return {Hf{x}};
}

}  // namespace

bool CanChain(MapOp op) {
  using enum MapOp;
  return op == kIdentity || op == kAdd || op == kSub || op == kMul || op == kMin || op == kMax ||
         op == kGelu || op == kTanh || op == kErf || op == kSigmoid;
}

std::string ChainKernel::Name() const {
  std::string name =
      out ? fmt::format("chain_{}_{}", extent, *out) : fmt::format("scan_{}", extent);
  for (const Input& input : inputs) {
    name += input.constant ? fmt::format("_k{:x}", std::bit_cast<uint32_t>(*input.constant))
                           : fmt::format("_{}{}{}", input.strides, input.one_row ? "r" : "",
                                         input.one_col ? "c" : "");
  }
  for (const Step& step : steps) {
    name += fmt::format("_op{}.{}.{}", static_cast<int>(step.op), step.a, step.b);
  }
  return name;
}

Result<jit::Compiled> ChainKernel::Emit() const {
  Builder b;
  const jit::Pointer result = b.PointerArgument();
  const OverflowWatch watch(b);
  std::vector<Cursor> cursors = {{result, out.value_or(Strides{})}};
  std::vector<jit::Pointer> sources(inputs.size());
  std::vector<Value> constants(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    if (input.constant) {
      constants[i] = Constant(b, *input.constant);
      continue;
    }
    sources[i] = b.PointerArgument();
    cursors.push_back(
        {sources[i],
         {input.one_row ? 0 : input.strides.row, input.one_col ? 0 : input.strides.col}});
  }

  ForEachTile(cursors, extent, [&](Extent valid) {
    std::vector<Value> values = constants;
    for (int index = 0; 2 * index < valid.rows; ++index) {
      values.resize(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].constant || (inputs[i].one_row && index > 0)) continue;
        values[i] = LoadInput(inputs[i], sources[i], index);
      }
      const Evaluator evaluator(watch, index, valid);
      for (const Step& step : steps) {
        values.push_back(evaluator.Apply(step.op, values[step.a], values[step.b]));
      }
      const Value& last = values.back();
      const Hf x = evaluator.Checked(last.half ? *last.half : ToHf(*last.wide));
      if (out) Store(result, index * kVectorBytes, x);
    }
  });
  return b.Finish(watch.largest());
}

}  // namespace hexkiln::kernels
