#include "dsp_session.h"

#include <cstdlib>
#include <stdexcept>

#include "base/file.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::test {
namespace {

void Require(int code) {
  if (code != 0) throw std::runtime_error(fmt::format("{:#x}: {}", uint32_t(code), Reason()));
}

void Set(const char* name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name, value->c_str(), 1);
  } else {
    unsetenv(name);
  }
}

}  // namespace

std::filesystem::path SkelFolder() { return BuildDir() / "tests/emulator/dropin/skels"; }
std::vector<uint8_t> TinySkel() { return Must(ReadFile(SkelFolder() / "libtiny_skel.so")); }

ScopedVariable::ScopedVariable(const char* name, const std::optional<std::string>& value)
    : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  Set(name, value);
}

ScopedVariable::~ScopedVariable() { Set(name_, before_); }

Rpcmem Allocate(int bytes) {
  return {static_cast<uint8_t*>(rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, bytes)),
          rpcmem_free};
}

Dsp::Dsp(const char* soc, const char* options) : search_path_("DSP_LIBRARY_PATH", SkelFolder()) {
  Require(hexkiln_emulator_create_session(soc, options, &session, &domain));
  Require(ControlSession(DSPRPC_CONTROL_UNSIGNED_MODULE,
                         remote_rpc_control_unsigned_module{domain, 1}));
}

int Dsp::Open(const std::string& target, remote_handle64& handle) const {
  const std::string uri = fmt::format("file:///{}&_dom=cdsp&_session={}", target, session);
  return remote_handle64_open(uri.c_str(), &handle);
}

remote_handle64 Dsp::MustOpen(const std::string& target) const {
  remote_handle64 handle = 0;
  Require(Open(target, handle));
  return handle;
}

int Dsp::Probe(const std::string& entry, std::vector<remote_arg> inputs,
               const std::vector<remote_arg>& outputs) const {
  const uint32_t scalars = REMOTE_SCALARS_MAKE(0, inputs.size(), outputs.size());
  inputs.insert(inputs.end(), outputs.begin(), outputs.end());
  return remote_handle64_invoke(MustOpen("libprobe_skel.so?" + entry), scalars, inputs.data());
}

uint32_t Dsp::Ask(const std::string& entry, const std::vector<remote_arg>& inputs) const {
  uint32_t answer = 0;
  Require(Probe(entry, inputs, {Arg(answer)}));
  return answer;
}

int Dsp::Map(const Rpcmem& buffer, size_t bytes, int flags) const {
  return fastrpc_mmap(domain, rpcmem_to_fd(buffer.get()), buffer.get(), 0, bytes, flags);
}

}  // namespace hexkiln::test
