// An 8-bit matrix product on vrmpy. It is deep, so that QEMU's slow vector stores do not count.
#include "program.h"

enum { kRows = 4, kSteps = 1024 };  // a step is four channels

typedef struct {
  HVX_Vector columns[kSteps];    // u8: [step][32 columns][4 channels]
  uint32_t rows[kSteps][kRows];  // i8: [step][row][4 channels]
} Operands;

static HVX_Vector product[kRows];

static void Run(void) {
  const Operands* operands = (const Operands*)input;
  __asm__("" : "+r"(operands));
  HVX_Vector sums[kRows];
  for (int row = 0; row < kRows; ++row) sums[row] = Q6_V_vzero();
  for (int step = 0; step < kSteps; ++step) {
    for (int row = 0; row < kRows; ++row) {
      sums[row] =
          Q6_Vw_vrmpyacc_VwVubRb(sums[row], operands->columns[step], operands->rows[step][row]);
    }
  }
  for (int row = 0; row < kRows; ++row) product[row] = sums[row];
}

static void Report(void) { Write(product, sizeof(product)); }
