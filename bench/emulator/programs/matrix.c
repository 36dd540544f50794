// An fp16 product of two square matrices on HMX, with the operands in VTCM.
#include "program.h"

enum { kTiles = 16, kTileBytes = 2048, kStripBytes = kTiles * kTileBytes };

typedef struct {
  uint8_t a[kTiles][kStripBytes];  // by row of tiles
  uint8_t b[kTiles][kStripBytes];  // by column of tiles
  uint8_t bias[kTileBytes];
  uint8_t product[kTiles][kTiles][kTileBytes];
} Operands;

static Operands* const vtcm = (Operands*)0xff000000;  // where `hexkiln sim` maps it

// LLVM 22 cannot assemble HMX, so each instruction is a word with fixed registers.
static void MultiplyStrips(const void* a, const void* b, void* out) {
  __asm__ volatile(
      "r0 = %0; r1 = %1; r2 = %3; r3 = #0; r4 = %2\n"
      ".word 0x920042e2\n"  // { activation.hf = mxmem(r0,r2):deep
      ".word 0x9201e2ef\n"  //   weight.hf = mxmem(r1,r2) }
      ".word 0xa6e4e304\n"  // mxmem(r4,r3):after.hf = acc
      ::"r"(a),
      "r"(b), "r"(out), "r"(kStripBytes - 1)
      : "r0", "r1", "r2", "r3", "r4", "memory");
}

static void Prepare(void) {
  for (uint32_t i = 0; i < sizeof(input) / sizeof(HVX_Vector); ++i) {
    ((volatile HVX_Vector*)vtcm)[i] = ((const HVX_Vector*)input)[i];
  }
  __asm__ volatile(
      "r0 = %0\n"
      ".word 0x9200c3fe\n"  // bias = mxmem2(r0)
      ".word 0xa6e0c013\n"  // mxclracc.hf
      ::"r"(vtcm->bias)
      : "r0", "memory");
}

static void Run(void) {
  static int runs;
  if (runs++ == 0) Prepare();
  for (int row = 0; row < kTiles; ++row) {
    for (int column = 0; column < kTiles; ++column) {
      MultiplyStrips(vtcm->a[row], vtcm->b[column], vtcm->product[row][column]);
    }
  }
}

static void Report(void) {
  __asm__ volatile("syncht" ::: "memory");
  Write(vtcm->product, sizeof(vtcm->product));
}
