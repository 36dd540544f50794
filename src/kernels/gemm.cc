#include "kernels/gemm.h"

#include <cmath>
#include <cstring>

namespace hexkiln::kernels {
namespace {

using jit::Pointer;

constexpr int kExtraBits = 4;

// As fp16 with four more bits at the bottom of its mantissa.
uint32_t ToExtendedHalf(float value) {
  constexpr int kMantissaBits = 10 + kExtraBits;
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  // The leading one, or a carry out of the mantissa, adds to the exponent field.
  const auto mantissa = std::lrint(std::ldexp(std::abs(value), kMantissaBits - exponent));
  return std::signbit(value) << (15 + kExtraBits) | (((exponent + 14) << kMantissaBits) + mantissa);
}

}  // namespace

bool SetBiasColumn(std::span<uint8_t, kBiasTableBytes> table, int column, float scale, float bias) {
  if (!(std::abs(scale) <= kMaxHalf && std::abs(bias) <= kMaxHalf)) return false;
  const uint32_t s = ToExtendedHalf(scale);
  const uint32_t b = ToExtendedHalf(bias);
  const uint32_t low = s >> kExtraBits | b >> kExtraBits << 16;
  const uint32_t high = (s & 0xf) | (b & 0xf) << kExtraBits;
  std::memcpy(&table[4 * column], &low, 4);
  std::memcpy(&table[kBiasTableBytes / 2 + 4 * column], &high, 4);
  return true;
}

std::string GemmKernel::Name() const {
  return fmt::format("gemm_{}x{}x{}_a{}_b{}_t{}_{}{}{}{}{}", m, n, k, a_row_stride, b_col_stride,
                     table_stride, out, addend ? fmt::format("_add_{}", *addend) : "",
                     relu ? "_relu" : "", starts_sum ? "" : "_resumed", ends_sum ? "" : "_open");
}

Result<jit::Compiled> GemmKernel::Emit() const {
  jit::Builder builder;
  const Pointer a = builder.PointerArgument();
  const Pointer b = builder.PointerArgument();
  const Pointer table = builder.PointerArgument();
  const Pointer c = builder.PointerArgument();
  const Pointer d = builder.PointerArgument();
  const jit::Reg factors = builder.Argument();
  const Strides d_strides = addend.value_or(Strides{});

  if (starts_sum) ClearAccumulators(builder);
  if (ends_sum && table_stride == 0) LoadBiasTable(table.Exactly());
  // Columns outermost, since a bias table is slow to load.
  builder.Repeat(n, [&] {
    if (ends_sum && table_stride != 0) LoadBiasTable(table.Exactly());
    builder.Repeat(m, [&] {
      for (int done = 0; done < k; done += jit::kMaxDeepTiles) {
        MultiplyTiles(a.Exactly(done * kTileBytes), b.Exactly(done * kTileBytes),
                      std::min(k - done, jit::kMaxDeepTiles));
      }
      if (addend) MultiplyTiles(d.Exactly(), factors, 1);
      if (ends_sum) StoreTile(c.Exactly(), relu);
      a.Advance(a_row_stride);
      c.Advance(out.row);
      d.Advance(d_strides.row);
    });
    a.Advance(-m * a_row_stride);
    b.Advance(b_col_stride);
    table.Advance(table_stride);
    c.Advance(out.col - m * out.row);
    d.Advance(d_strides.col - m * d_strides.row);
  });
  return builder.Finish();
}

}  // namespace hexkiln::kernels
