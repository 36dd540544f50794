// Softmax over rows of fp16, in qfloat.
#include "program.h"

enum { kRowVectors = 16, kRows = sizeof(input) / sizeof(HVX_Vector) / kRowVectors };

static HVX_Vector output[kRows][kRowVectors];

#define HALVES(value) Q6_Vh_vsplat_R(__builtin_bit_cast(uint16_t, (_Float16)(value)))

// e^x for x <= 0, as a power of two times a cubic for 2^f on (-1, 0].
static HVX_Vector Exp(HVX_Vector x) {
  HVX_Vector t = Q6_Vhf_equals_Vqf16(Q6_Vqf16_vmpy_VhfVhf(x, HALVES(1.442695)));
  t = Q6_Vhf_vmax_VhfVhf(t, HALVES(-13));
  const HVX_Vector n = Q6_Vh_equals_Vhf(t);
  const HVX_Vector f = Q6_Vhf_equals_Vqf16(Q6_Vqf16_vsub_VhfVhf(t, Q6_Vhf_equals_Vh(n)));
  HVX_Vector p = Q6_Vqf16_vadd_Vqf16Vhf(Q6_Vqf16_vmpy_VhfVhf(f, HALVES(0.03951)), HALVES(0.23059));
  p = Q6_Vqf16_vadd_Vqf16Vhf(Q6_Vqf16_vmpy_Vqf16Vhf(p, f), HALVES(0.69108));
  p = Q6_Vqf16_vadd_Vqf16Vhf(Q6_Vqf16_vmpy_Vqf16Vhf(p, f), HALVES(1));
  return Q6_Vh_vaslacc_VhVhR(Q6_Vhf_equals_Vqf16(p), n, 10);
}

// 1/x for positive sf, by Newton's method from a guess made of its bits.
static HVX_Vector Reciprocal(HVX_Vector x) {
  const HVX_Vector two = Q6_V_vsplat_R(0x40000000);
  HVX_Vector y = Q6_Vw_vsub_VwVw(Q6_V_vsplat_R(0x7ef311c7), x);
  for (int i = 0; i < 2; ++i) {
    const HVX_Vector xy = Q6_Vsf_equals_Vqf32(Q6_Vqf32_vmpy_VsfVsf(x, y));
    const HVX_Vector factor = Q6_Vsf_equals_Vqf32(Q6_Vqf32_vsub_VsfVsf(two, xy));
    y = Q6_Vsf_equals_Vqf32(Q6_Vqf32_vmpy_VsfVsf(y, factor));
  }
  return y;
}

static void Softmax(const HVX_Vector* restrict x, HVX_Vector* restrict y) {
  HVX_Vector max = x[0];
  for (int i = 1; i < kRowVectors; ++i) max = Q6_Vhf_vmax_VhfVhf(max, x[i]);
  for (int bytes = 64; bytes >= 2; bytes /= 2)
    max = Q6_Vhf_vmax_VhfVhf(max, Q6_V_vror_VR(max, bytes));

  HVX_Vector even = Q6_V_vzero(), odd = Q6_V_vzero();
  for (int i = 0; i < kRowVectors; ++i) {
    y[i] = Exp(Q6_Vhf_equals_Vqf16(Q6_Vqf16_vsub_VhfVhf(x[i], max)));
    const HVX_VectorPair wide = Q6_Wqf32_vmpy_VhfVhf(y[i], HALVES(1));
    even = Q6_Vqf32_vadd_Vqf32Vqf32(even, Q6_V_lo_W(wide));
    odd = Q6_Vqf32_vadd_Vqf32Vqf32(odd, Q6_V_hi_W(wide));
  }
  HVX_Vector sum = Q6_Vsf_equals_Vqf32(Q6_Vqf32_vadd_Vqf32Vqf32(even, odd));
  for (int bytes = 64; bytes >= 4; bytes /= 2) {
    sum = Q6_Vsf_equals_Vqf32(Q6_Vqf32_vadd_VsfVsf(sum, Q6_V_vror_VR(sum, bytes)));
  }

  const HVX_Vector inverse = Q6_Vqf32_vadd_VsfVsf(Reciprocal(sum), Q6_V_vzero());
  const HVX_Vector scale = Q6_Vhf_equals_Wqf32(Q6_W_vcombine_VV(inverse, inverse));
  // Through qf32, since a qf16 product would flush the smallest probabilities to zero.
  for (int i = 0; i < kRowVectors; ++i)
    y[i] = Q6_Vhf_equals_Wqf32(Q6_Wqf32_vmpy_VhfVhf(y[i], scale));
}

static void Run(void) {
  for (int row = 0; row < kRows; ++row)
    Softmax((const HVX_Vector*)input + row * kRowVectors, output[row]);
}

static void Report(void) { Write(output, sizeof(output)); }
