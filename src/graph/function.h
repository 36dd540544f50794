// A graph for one set of input shapes, in a few primitives that the compiler fuses and lowers.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/constant.h"
#include "graph/tensor.h"
#include "protocol/dense.h"

namespace hexkiln::graph {

using protocol::MapOp;

using TensorId = int32_t;
inline constexpr TensorId kNoTensor = -1;

struct Tensor {
  DataType type;
  Shape shape;
  std::optional<Constant> constant;

  int rank() const { return std::ssize(shape); }
  int64_t size() const { return ElementCount(shape); }
};

// The same elements, in the same order.
struct Reshape {};

// out[i] = in[offset + dot(i, strides)], on the input's flat elements: any mix of transposition,
// slicing and broadcasting.
struct View {
  int64_t offset = 0;
  Shape strides;
};

struct Concat {
  int axis;
};

// Inputs: data, indices.
struct Gather {
  int axis;
};

// Element-wise steps, with broadcasting. Values are numbered: the inputs, then the steps.
struct Map {
  struct Step {
    MapOp op;
    std::vector<int> operands;
  };
  std::vector<Step> steps;
  bool in_tiles = false;  // as fp16 on HVX, rather than in its own type, one element at a time
};

// alpha * a * b + beta * bias + addend, over the last two axes; the others broadcast.
struct MatMul {
  // The bias is a constant row. The addend has the output's shape, and needs an alpha of 1.
  enum Input { kA, kB, kBias, kAddend };
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 1;
  bool relu = false;
};

// Over the axes from `first` to `last`, which are kept with size 1.
struct Mean {
  int first;
  int last;
};

// Over the last axis.
struct Softmax {};

// Brings a term of a softmax's input into the range of fp16, without changing the softmax. Each row
// is shifted so that its top is 0, and nothing is left below -kMaskLimit.
struct Mask {
  // A row whose top is this low becomes -kMaskLimit throughout, and so does every sum with it. That
  // is what fp32 makes of a row of -3.4e38, in which the scores are lost. By default, the highest
  // value that fp16 takes for -inf.
  float flattened_at = -65520;
};

// LayerNorm over the last axis, or RMSNorm if not centred. The gain and shift are optional rows.
struct Norm {
  enum Input { kX, kGain, kShift };
  float epsilon;
  bool centred;
};

// softmax(scale * q * k' + mask) * v for each head. The output is [batch, queries, heads, depth].
struct Attention {
  // q, k and v are matrices [batch, tokens, columns] in which the heads lie side by side, from a
  // first column on. The optional mask is a Mask's output that broadcasts to [stack, queries,
  // keys].
  enum Input { kQ, kK, kV, kMask };
  struct Source {
    int64_t columns;
    int64_t first_column;
  };
  std::array<Source, 3> sources;
  int64_t keys;
  float scale;
  Shape stack;  // batch and heads, in the axes that the mask was written for
};

// Slides over images [batch, channels, height, width], or [batch, channels, width]. The output's
// shape says how far.
struct Window {
  struct Axis {
    int taps = 1;
    int stride = 1;
    int dilation = 1;
    int pad = 0;  // before the image

    // Where in the input a tap of this output lies; perhaps outside.
    int64_t Source(int64_t output, int tap) const {
      return output * stride + int64_t{tap} * dilation - pad;
    }
    bool operator==(const Axis&) const = default;
  };
  Axis y;
  Axis x;

  int taps() const { return y.taps * x.taps; }
};

// scale * convolution + bias + addend.
struct Conv {
  // The weights, [outputs, channels / groups, taps...], and the bias are constant. The addend has
  // the output's shape. It and the ceiling need a scale of 1.
  enum Input { kX, kWeights, kBias, kAddend };
  Window window;
  int64_t groups = 1;
  float scale = 1;
  bool relu = false;
  std::optional<float> ceiling;  // only with relu
};

struct MaxPool {
  static constexpr int kMaxTaps = 128;
  Window window;
};

using Primitive = std::variant<Reshape, View, Concat, Gather, Map, MatMul, Mean, Softmax, Mask,
                               Norm, Attention, Conv, MaxPool>;

struct Op {
  Primitive primitive;
  std::vector<TensorId> inputs;  // kNoTensor for an optional one
  TensorId output;
  int32_t node;  // the node of the graph that it stands for; the last, if for several

  TensorId Input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoTensor; }

  template <class P>
  const P* As() const {
    return std::get_if<P>(&primitive);
  }
};

// No op has an empty output: such a tensor is a constant.
struct Function {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;  // producers before consumers
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  TensorId Add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return std::ssize(tensors) - 1;
  }
};

// "matmul", "map(add,max)".
std::string PrimitiveName(const Primitive& primitive);

// One op per line.
std::string ToText(const Function& function);

}  // namespace hexkiln::graph
