// The part of the C library that skels are known to import.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/math.h"
#include "emulator/services/printf.h"
#include "emulator/services/service.h"

namespace hexkiln::emulator {
namespace {

// The system's mem* functions move double words, which is very slow in VTCM.
void SpendInVtcm(Thread& thread, Address address, uint32_t bytes, int cycles_each) {
  if (!thread.machine().memory().IsVtcm(address)) return;
  thread.StallUntil(thread.now + CeilDiv<Cycle>(bytes, sizeof(uint64_t)) * cycles_each);
}

std::span<const uint8_t> Source(Thread& thread, Address from, uint32_t bytes) {
  SpendInVtcm(thread, from, bytes, thread.machine().timing().memory.scalar_vtcm_load_cycles);
  return thread.Read(from, bytes);
}

std::span<uint8_t> Destination(Thread& thread, Address to, uint32_t bytes) {
  SpendInVtcm(thread, to, bytes, thread.machine().timing().memory.scalar_vtcm_store_cycles);
  return thread.Write(to, bytes);
}

Address Memmove(Thread& thread, Address to, Address from, uint32_t bytes) {
  if (bytes == 0) return to;
  const uint8_t* source = Source(thread, from, bytes).data();
  std::memmove(Destination(thread, to, bytes).data(), source, bytes);
  return to;
}

Address Memcpy(Thread& thread, Address to, Address from, uint32_t bytes) {
  // Compilers copy a structure onto itself this way.
  if (to != from && std::max(to, from) - std::min(to, from) < bytes) {
    thread.Hazard("overlap", fmt::format("memcpy of {} bytes from {:#x} to {:#x}, which overlap",
                                         bytes, from, to));
  }
  return Memmove(thread, to, from, bytes);
}

Address Memset(Thread& thread, Address to, uint8_t value, uint32_t bytes) {
  if (bytes > 0) std::memset(Destination(thread, to, bytes).data(), value, bytes);
  return to;
}

// Host libraries differ in more than the sign.
int Sign(int value) { return std::clamp(value, -1, 1); }

int Memcmp(Thread& thread, Address a, Address b, uint32_t bytes) {
  if (bytes == 0) return 0;
  const uint8_t* first = Source(thread, a, bytes).data();
  return Sign(std::memcmp(first, Source(thread, b, bytes).data(), bytes));
}

uint32_t Strlen(Thread& thread, Address text) { return ReadText(thread, text).size(); }

int Strcmp(Thread& thread, Address a, Address b) {
  const std::string first = ReadText(thread, a);
  return Sign(first.compare(ReadText(thread, b, first.size() + 1)));
}

Address Strstr(Thread& thread, Address text, Address part) {
  const size_t found = ReadText(thread, text).find(ReadText(thread, part));
  return found == std::string::npos ? 0 : text + found;
}

uint32_t CopyText(Thread& thread, Address to, uint32_t capacity, const std::string& text) {
  WriteText(thread, to, capacity, text);
  return text.size();
}

uint32_t Strlcpy(Thread& thread, Address to, Address from, uint32_t capacity) {
  return CopyText(thread, to, capacity, ReadText(thread, from));
}

Address StrtokR(Thread& thread, Address start, Address separator_text, Address saved) {
  if (start == 0) start = thread.Load(saved, sizeof(Address));
  const std::string separators = ReadText(thread, separator_text);
  const std::string text = ReadText(thread, start);
  const size_t begin = text.find_first_not_of(separators);
  const size_t end = text.find_first_of(separators, begin);
  if (end != std::string::npos) thread.Store(start + end, 1, '\0');
  thread.Store(saved, sizeof(Address), start + (end == std::string::npos ? text.size() : end + 1));
  return begin == std::string::npos ? 0 : start + begin;
}

// `long` has 32 bits on the DSP.
uint32_t Strtoul(Thread& thread, Address start, Address end_out, int32_t base) {
  const std::string text = ReadText(thread, start);
  char* end = const_cast<char*>(text.c_str());
  const long long value = std::strtoll(text.c_str(), &end, base);
  StoreIfWanted(thread, end_out, start + (end - text.c_str()));
  constexpr long long kMax = UINT32_MAX;
  return value > kMax || value < -kMax ? UINT32_MAX : static_cast<uint32_t>(value);
}

int32_t Atoi(Thread& thread, Address text) { return Strtoul(thread, text, 0, 10); }

uint32_t Vsnprintf(Thread& thread, Address to, uint32_t capacity, Address format, Address list) {
  return CopyText(thread, to, capacity, Printf(thread, format, list));
}

uint32_t Snprintf(Thread& thread, Address to, uint32_t capacity, Address format) {
  return Vsnprintf(thread, to, capacity, format, UnnamedArguments(thread));
}

void Assert(Thread& thread, Address message) {
  thread.Fault("assertion", ReadText(thread, message));
}

void StackCheckFailed(Thread& thread) {
  thread.Fault("stack-smashed", "a function's stack protector was overwritten");
}

// Nothing can throw or register a destructor, as neither __cxa_throw nor __cxa_atexit resolves.
void Ignore(Thread&) {}

constexpr Service kServices[] = {
    {"memcpy", Bound<Memcpy>},
    {"memmove", Bound<Memmove>},
    {"memset", Bound<Memset>},
    {"memcmp", Bound<Memcmp>},
    {"strlen", Bound<Strlen>},
    {"strcmp", Bound<Strcmp>},
    {"strstr", Bound<Strstr>},
    {"strlcpy", Bound<Strlcpy>},
    {"strtok_r", Bound<StrtokR>},
    {"strtoul", Bound<Strtoul>},
    {"atoi", Bound<Atoi>},
    {"snprintf", Bound<Snprintf>},
    {"vsnprintf", Bound<Vsnprintf>},
    {"_Assert", Bound<Assert>},
    {"__stack_chk_fail", StackCheckFailed},
    {"__register_frame_info_bases", Ignore},
    {"__cxa_finalize", Ignore},
};

}  // namespace

std::span<const Service> LibcServices() { return kServices; }

}  // namespace hexkiln::emulator
