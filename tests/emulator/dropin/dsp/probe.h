// The test skel has one entry point for each thing that it tries, so a test picks one by its URI.
#pragma once

#include <stdint.h>

#include "hexkiln/fastrpc/remote.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

#define PROBE(name) \
  EXPORT int name([[maybe_unused]] uint32_t scalars, [[maybe_unused]] remote_arg* args)

// A probe that finds something wrong returns the line.
#define CHECK(...) \
  if (!(__VA_ARGS__)) return __LINE__

template <class T>
T& At(const remote_arg& arg) {
  return *static_cast<T*>(arg.buf.pv);
}

inline uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Hides a value from the optimiser.
template <class T>
T Opaque(T value) {
  __asm__ volatile("" : "+r"(value)::"memory");
  return value;
}
