// An emulated DSP, reached as any client reaches it: through the library's C interface.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fastrpc/error_codes.h"
#include "hexkiln/fastrpc/emulator.h"
#include "hexkiln/fastrpc/remote.h"
#include "hexkiln/fastrpc/rpcmem.h"

namespace hexkiln::test {

inline constexpr int kCrashed = fastrpc::OnDsp(AEE_EBADSTATE);
inline constexpr int kUnableToLoad = fastrpc::OnDsp(AEE_EUNABLETOLOAD);

std::filesystem::path SkelFolder();
std::vector<uint8_t> TinySkel();

inline std::string Reason() { return hexkiln_emulator_last_error(); }

// Sets or unsets an environment variable for a while.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

using Rpcmem = std::unique_ptr<uint8_t[], decltype(&rpcmem_free)>;
Rpcmem Allocate(int bytes);

// An argument that is the value's own bytes.
template <class T>
remote_arg Arg(T& value) {
  return {.buf = {&value, sizeof value}};
}
inline remote_arg Arg(void* data, size_t bytes) { return {.buf = {data, bytes}}; }

template <class T>
int ControlSession(uint32_t request, T payload) {
  return remote_session_control(request, &payload, sizeof payload);
}

// A session with an unsigned process, and the test skels on the search path.
class Dsp {
 public:
  explicit Dsp(const char* soc = "SM8550", const char* options = "");
  Dsp(const Dsp&) = delete;
  Dsp& operator=(const Dsp&) = delete;
  ~Dsp() { hexkiln_emulator_destroy_session(domain); }

  // `target` is "LIBRARY?ENTRY", with any further fields.
  int Open(const std::string& target, remote_handle64& handle) const;
  remote_handle64 MustOpen(const std::string& target) const;

  // Calls an entry point of the probe skel, and leaves its handle open.
  int Probe(const std::string& entry, std::vector<remote_arg> inputs = {},
            const std::vector<remote_arg>& outputs = {}) const;
  // The same for one that must succeed, and has a word as its only output.
  uint32_t Ask(const std::string& entry, const std::vector<remote_arg>& inputs = {}) const;

  int Map(const Rpcmem& buffer, size_t bytes, int flags) const;
  double now_us() const { return hexkiln_emulator_now_us(domain); }

  int session = 0;
  int domain = 0;

 private:
  ScopedVariable search_path_;
};

}  // namespace hexkiln::test

// The call returns `code`, for a reason that contains `text`.
#define EXPECT_REFUSED(call, code, text)                                \
  do {                                                                  \
    EXPECT_EQ(call, code) << ::hexkiln::test::Reason();                 \
    EXPECT_THAT(::hexkiln::test::Reason(), ::testing::HasSubstr(text)); \
  } while (false)

#define EXPECT_SUCCESS(call) EXPECT_EQ(call, 0) << ::hexkiln::test::Reason()
