// The frame of a benchmark program. speed.py supplies the file `input` and the macro REPEATS, and
// checks what the program writes.
#pragma once

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <stdint.h>

static const uint8_t input[] __attribute__((aligned(128))) = {
#embed "input"
};

static void Run(void);
static void Report(void);

static void SystemCall(uint32_t number, uint32_t a, uint32_t b, uint32_t c) {
  register uint32_t r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  register uint32_t r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}

static void Write(const void* data, uint32_t bytes) { SystemCall(64, 1, (uintptr_t)data, bytes); }

void _start(void) {
  for (int i = 0; i < REPEATS; ++i) {
    Run();
    __asm__ volatile("" ::: "memory");  // keeps the compiler from merging the repeats
  }
  Report();
  SystemCall(93, 0, 0, 0);
}
