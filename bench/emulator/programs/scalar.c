// Loads, stores, arithmetic and unpredictable branches: scrambles words, then Shell-sorts them.
#include "program.h"

enum { kCount = sizeof(input) / 4 };

static uint32_t words[kCount];

static void Run(void) {
  for (int i = 0; i < kCount; ++i) words[i] = ((const uint32_t*)input)[i] * 2654435761u;
  for (uint32_t gap = kCount / 2 - 1; gap > 0; gap /= 2) {
    for (uint32_t i = gap; i < kCount; ++i) {
      const uint32_t word = words[i];
      uint32_t j = i;
      for (; j >= gap && words[j - gap] > word; j -= gap) words[j] = words[j - gap];
      words[j] = word;
    }
  }
}

static void Report(void) { Write(words, sizeof(words)); }
