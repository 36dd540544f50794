// Kernels on row-major tensors of any type: the long tail that gains nothing from specialising.
// The skel runs them, and the host folds constants with the same code.
#pragma once

#include <bit>
#include <cstdint>

#include "protocol/scalar_math.h"

namespace hexkiln::protocol {

enum class DenseKernel : uint32_t { kCopy, kMap, kGather, kRows };

enum class Element : uint8_t { kFloat32, kFloat16, kInt64, kInt32, kInt8, kUint8, kBool };

enum class MapOp : uint8_t {
  kIdentity,  // with a change of type, a cast
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kMin,
  kMax,
  kSqrt,
  kErf,
  kTanh,
  kSigmoid,
  kGelu,
  kEqual,
  kLess,
  kWhere,  // the condition is the last input
};

inline constexpr int kMaxRank = 8;
inline constexpr int kMaxMapInputs = 3;

// Visits every index of a shape. Operand 0 is the output; strides are in bytes.
struct Walk {
  uint32_t rank;  // at least 1
  uint32_t size[kMaxRank];
  int32_t stride[1 + kMaxMapInputs][kMaxRank];
};

struct CopyParameters {
  Walk walk;
  uint32_t run_bytes;  // copied at each index
};

struct MapParameters {
  Walk walk;
  MapOp op;
  uint8_t input_count;
  Element type[1 + kMaxMapInputs];
  uint16_t padding;
};

// out[o][i] = data[o][indices[i]], for runs of bytes.
struct GatherParameters {
  uint32_t outer;
  uint32_t axis_size;
  uint32_t index_count;
  uint32_t index_bytes;  // 4 or 8
  uint32_t run_bytes;
  uint32_t out_stride;  // from one o to the next
};

// A mask is a term of a softmax's input. It is limited to this, which leaves room in fp16 for a
// score and a factor of log2(e).
inline constexpr float kMaskLimit = 30000;

// A masked row whose top is as low as this has only elements that are at the limit.
inline constexpr float kAllMasked = -0.9f * kMaskLimit;

enum class RowOp : uint8_t { kSoftmax, kMask, kLayerNorm, kRmsNorm };

// For rows too wide for VTCM. Inputs: x, then whichever of the gain and the shift there are.
struct RowParameters {
  Walk walk;  // over the rows
  uint32_t cols;
  float constant;  // a norm's epsilon, or the top at which a mask's row is flattened
  RowOp op;
  bool has_gain;
  bool has_shift;
  uint8_t padding;
  Element type[1 + kMaxMapInputs];
};

namespace dense {

// Calls visit(offsets) for each index.
template <int Operands, class Visit>
void ForEach(const Walk& walk, Visit visit) {
  uint32_t index[kMaxRank] = {};
  int32_t offset[Operands] = {};
  for (int axis = 0; axis >= 0;) {
    visit(offset);
    for (axis = static_cast<int>(walk.rank) - 1; axis >= 0; --axis) {
      const bool wraps = ++index[axis] == walk.size[axis];
      const int32_t steps = wraps ? 1 - static_cast<int32_t>(walk.size[axis]) : 1;
      for (int i = 0; i < Operands; ++i) offset[i] += steps * walk.stride[i][axis];
      if (!wraps) break;
      index[axis] = 0;
    }
  }
}

// Tensors are in shared buffers, which are aligned.
template <class T>
T Read(const uint8_t* from) {
  T value;
  __builtin_memcpy(&value, __builtin_assume_aligned(from, sizeof(T)), sizeof(T));
  return value;
}

template <class T>
void Write(uint8_t* to, T value) {
  __builtin_memcpy(__builtin_assume_aligned(to, sizeof(T)), &value, sizeof(T));
}

inline void CopyRun(uint8_t* to, const uint8_t* from, uint32_t bytes) {
  if (bytes > 8) return static_cast<void>(__builtin_memcpy(to, from, bytes));
  for (uint32_t i = 0; i < bytes; ++i) to[i] = from[i];
}

// Work is done in float if the first input is one, else in int64_t.
template <class T>
T Load(Element type, const uint8_t* from) {
  switch (type) {
    case Element::kFloat32:
      return Convert<T>(Read<float>(from));
    case Element::kFloat16:
      return Convert<T>(static_cast<float>(Read<_Float16>(from)));
    case Element::kInt64:
      return static_cast<T>(Read<int64_t>(from));
    case Element::kInt32:
      return static_cast<T>(Read<int32_t>(from));
    case Element::kInt8:
      return static_cast<int8_t>(*from);
    default:
      return *from;
  }
}

template <class T>
void Store(Element type, uint8_t* to, T value) {
  switch (type) {
    case Element::kFloat32:
      return Write(to, static_cast<float>(value));
    case Element::kFloat16:
      return Write(to, static_cast<_Float16>(static_cast<float>(value)));
    case Element::kInt64:
      return Write(to, Convert<int64_t>(value));
    case Element::kInt32:
      return Write(to, static_cast<int32_t>(Convert<int64_t>(value)));
    case Element::kBool:
      return Write<uint8_t>(to, value != 0);
    default:
      return Write(to, static_cast<uint8_t>(Convert<int64_t>(value)));
  }
}

template <class T>
T Apply(MapOp op, T a, T b, T c) {
  switch (op) {
    case MapOp::kIdentity:
      return a;
    case MapOp::kAdd:
      return Add(a, b);
    case MapOp::kSub:
      return Subtract(a, b);
    case MapOp::kMul:
      return Multiply(a, b);
    case MapOp::kDiv:
      return Divide(a, b);
    case MapOp::kMin:
      return b < a || __builtin_isnan(static_cast<float>(b)) ? b : a;
    case MapOp::kMax:
      return b > a || __builtin_isnan(static_cast<float>(b)) ? b : a;
    case MapOp::kEqual:
      return a == b;
    case MapOp::kLess:
      return a < b;
    case MapOp::kWhere:
      return c != 0 ? a : b;
    case MapOp::kPow:
      return Convert<T>(Pow(static_cast<float>(a), static_cast<float>(b)));
    case MapOp::kSqrt:
      return Convert<T>(__builtin_sqrtf(static_cast<float>(a)));
    case MapOp::kErf:
      return Convert<T>(Erf(static_cast<float>(a)));
    case MapOp::kTanh:
      return Convert<T>(Tanh(static_cast<float>(a)));
    case MapOp::kSigmoid:
      return Convert<T>(1 / (1 + Exp(-static_cast<float>(a))));
    case MapOp::kGelu:
      return Convert<T>(Gelu(static_cast<float>(a)));
  }
  return 0;
}

template <class T>
void Map(const MapParameters& p, uint8_t* out, const uint8_t* const* in) {
  ForEach<1 + kMaxMapInputs>(p.walk, [&](const int32_t* offset) {
    T x[kMaxMapInputs] = {};
    for (int i = 0; i < p.input_count; ++i) x[i] = Load<T>(p.type[1 + i], in[i] + offset[1 + i]);
    Store(p.type[0], out + offset[0], Apply(p.op, x[0], x[1], x[2]));
  });
}

inline bool Gather(const GatherParameters& p, uint8_t* out, const uint8_t* data,
                   const uint8_t* indices) {
  const Element type = p.index_bytes == 8 ? Element::kInt64 : Element::kInt32;
  const auto row = [&](uint32_t i) {
    const int64_t index = Load<int64_t>(type, indices + i * p.index_bytes);
    return static_cast<uint64_t>(index < 0 ? index + p.axis_size : index);
  };
  for (uint32_t i = 0; i < p.index_count; ++i) {
    if (row(i) >= p.axis_size) return false;
  }
  for (uint32_t o = 0; o < p.outer; ++o, out += p.out_stride, data += p.axis_size * p.run_bytes) {
    for (uint32_t i = 0; i < p.index_count; ++i) {
      CopyRun(out + i * p.run_bytes, data + row(i) * p.run_bytes, p.run_bytes);
    }
  }
  return true;
}

// Of term(0) to term(count - 1), by Kahan's method.
template <class Term>
float Sum(uint32_t count, Term term) {
  float sum = 0;
  float lost = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const float next = term(i) - lost;
    const float total = sum + next;
    lost = total - sum - next;
    sum = total;
  }
  return sum;
}

inline void Row(const RowParameters& p, uint8_t* out, const uint8_t* const* in) {
  const auto offset = [&](int operand, uint32_t col) {
    return col * (p.type[operand] == Element::kFloat32 ? 4 : 2);
  };
  const auto load = [&](int input, uint32_t col) {
    return Load<float>(p.type[1 + input], in[input] + offset(1 + input, col));
  };
  const auto fill = [&](auto value) {
    for (uint32_t c = 0; c < p.cols; ++c) Store<float>(p.type[0], out + offset(0, c), value(c));
  };
  const auto x = [&](uint32_t c) { return load(0, c); };

  if (p.op == RowOp::kLayerNorm || p.op == RowOp::kRmsNorm) {
    const auto cols = static_cast<float>(p.cols);
    const float mean = p.op == RowOp::kLayerNorm ? Sum(p.cols, x) / cols : 0;
    const float squares = Sum(p.cols, [&](uint32_t c) { return (x(c) - mean) * (x(c) - mean); });
    const float scale = 1 / __builtin_sqrtf(squares / cols + p.constant);
    return fill([&](uint32_t c) {
      return (x(c) - mean) * scale * (p.has_gain ? load(1, c) : 1) +
             (p.has_shift ? load(1 + p.has_gain, c) : 0);
    });
  }
  float top = -kInfinity;
  for (uint32_t c = 0; c < p.cols; ++c) top = x(c) > top ? x(c) : top;
  if (p.op == RowOp::kMask) {
    return fill([&](uint32_t c) {
      return top <= p.constant || x(c) - top < -kMaskLimit ? -kMaskLimit : x(c) - top;
    });
  }
  const auto power = [&](uint32_t c) { return Exp(x(c) - top); };
  const float scale = 1 / Sum(p.cols, power);
  fill([&](uint32_t c) { return power(c) * scale; });
}

}  // namespace dense

// False if an index is out of range. No tensor is empty.
inline bool RunDense(DenseKernel kernel, const void* parameters, uint8_t* out,
                     const uint8_t* const* in) {
  switch (kernel) {
    case DenseKernel::kCopy: {
      const auto& p = *static_cast<const CopyParameters*>(parameters);
      dense::ForEach<2>(p.walk, [&](const int32_t* offset) {
        dense::CopyRun(out + offset[0], in[0] + offset[1], p.run_bytes);
      });
      return true;
    }
    case DenseKernel::kMap: {
      const auto& p = *static_cast<const MapParameters*>(parameters);
      const bool in_float = p.type[1] == Element::kFloat32 || p.type[1] == Element::kFloat16;
      in_float ? dense::Map<float>(p, out, in) : dense::Map<int64_t>(p, out, in);
      return true;
    }
    case DenseKernel::kGather:
      return dense::Gather(*static_cast<const GatherParameters*>(parameters), out, in[0], in[1]);
    case DenseKernel::kRows: {
      const auto& p = *static_cast<const RowParameters*>(parameters);
      dense::ForEach<2>(p.walk, [&](const int32_t* offset) {
        const uint8_t* const row[] = {in[0] + offset[1], in[1], in[2]};
        dense::Row(p, out + offset[0], row);
      });
      return true;
    }
  }
  return false;
}

}  // namespace hexkiln::protocol
