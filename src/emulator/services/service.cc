#include "emulator/services/service.h"

#include <algorithm>

namespace hexkiln::emulator {

std::string ReadText(Thread& thread, Address text, uint32_t max_bytes) {
  std::string result;
  while (result.size() < max_bytes) {
    const char next = static_cast<char>(thread.Load(text + result.size(), 1));
    if (next == '\0') break;
    result += next;
  }
  return result;
}

void WriteText(Thread& thread, Address to, uint32_t capacity, std::string_view text) {
  if (capacity == 0) return;
  text = text.substr(0, capacity - 1);
  const std::span<uint8_t> bytes = thread.Write(to, text.size() + 1);
  *std::ranges::copy(text, bytes.begin()).out = '\0';
}

void StoreIfWanted(Thread& thread, Address to, uint32_t value) {
  if (to != 0) thread.Store(to, sizeof value, value);
}

void SpendMicros(Thread& thread, double microseconds) {
  thread.StallUntil(thread.now + thread.machine().clock().CyclesIn(microseconds * 1e3));
}

}  // namespace hexkiln::emulator
