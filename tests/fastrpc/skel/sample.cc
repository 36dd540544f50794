// A skel that uses the DSP runtime's helpers and a few services.
#include "sample.h"

#include <algorithm>
#include <bit>
#include <span>

#include "hexkiln/dsp/libc.h"
#include "hexkiln/dsp/memory.h"

int sample_open(const char*, remote_handle64* handle) {
  *handle = 1;
  return AEE_SUCCESS;
}

int sample_close(remote_handle64) { return AEE_SUCCESS; }

int sample_compute(remote_handle64, const sample_operands* cases, int count,
                   sample_answers* results, int) {
  // Through memory, or the compiler would derive each remainder from its quotient.
  const auto divide = []<class T>(T a, T b, T& quotient, T& remainder) {
    const volatile T divisor = b;
    quotient = a / divisor;
    remainder = a % divisor;
  };
  for (const auto& [a, b] : std::span(cases, count)) {
    sample_answers& answers = *results++;
    const auto low = static_cast<uint32_t>(a);
    divide(static_cast<int64_t>(a), static_cast<int64_t>(b), answers.div64, answers.mod64);
    divide(a, b, answers.udiv64, answers.umod64);
    divide(static_cast<int32_t>(a), static_cast<int32_t>(b), answers.div32, answers.mod32);
    divide(low, static_cast<uint32_t>(b), answers.udiv32, answers.umod32);
    answers.quotient = std::bit_cast<double>(a) / std::bit_cast<double>(b);
    answers.root = sqrtf(std::bit_cast<float>(low));
    answers.widened = std::bit_cast<_Float16>(static_cast<uint16_t>(a));
    answers.narrowed = std::bit_cast<uint16_t>(static_cast<_Float16>(std::bit_cast<float>(low)));
  }
  return AEE_SUCCESS;
}

int sample_move(remote_handle64, uint8_t* bytes, int, uint32_t to, uint32_t from, uint32_t count) {
  memmove(bytes + to, bytes + from, count);
  return AEE_SUCCESS;
}

int sample_join(remote_handle64, const _cstring1_t* words, int count, char* text, int capacity) {
  for (const _cstring1_t& word : std::span(words, count)) {
    if (word.dataLen > capacity) return AEE_EBUFFERTOOSMALL;
    text = std::copy_n(word.data, word.dataLen, text) - 1;
    capacity -= word.dataLen - 1;
  }
  return AEE_SUCCESS;
}

int sample_increment(remote_handle64, int32_t fd, uint32_t count) {
  void* memory = nullptr;
  if (const int error = HAP_mmap_get(fd, &memory, nullptr); error != 0) return error;
  const auto address = reinterpret_cast<uintptr_t>(memory);
  qurt_mem_cache_clean(address, count, QURT_MEM_CACHE_INVALIDATE, QURT_MEM_DCACHE);
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(memory), count)) ++byte;
  qurt_mem_cache_clean(address, count, QURT_MEM_CACHE_FLUSH, QURT_MEM_DCACHE);
  return HAP_mmap_put(fd);
}

int sample_load(remote_handle64, uint32_t address, uint32_t* value) {
  *value = *reinterpret_cast<const volatile uint32_t*>(address);
  return AEE_SUCCESS;
}
