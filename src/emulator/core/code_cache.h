// What is at each address of code: a block, decoded once, or a service; and its name.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "emulator/core/address_space.h"
#include "emulator/core/block.h"
#include "emulator/core/thread.h"

namespace hexkiln::emulator {

// The first two services: the return address of a call by the system, and that of a whole thread.
inline constexpr uint32_t kReturnGate = kFirstService;
inline constexpr uint32_t kIdleGate = kFirstService + 4;

class CodeCache {
 public:
  explicit CodeCache(Machine& machine);

  // Faults if the thread may not execute what is there.
  CodeBlock& At(Thread& thread, uint32_t address) {
    CodeBlock*& recent = recent_[address / 4 % recent_.size()];
    if (recent == nullptr || recent->address != address) [[unlikely]] {
      recent = &Find(thread, address);
    }
    return *recent;
  }

  // Drops what is no longer in memory. No packet may be executing.
  void Refresh();

  uint32_t AddService(std::string name, Thread::Continuation run);
  void AddSymbol(uint32_t address, uint32_t bytes, std::string name);

  bool IsService(uint32_t address) const;
  std::string SymbolAt(uint32_t address) const;
  std::string Disassemble(uint32_t address) const;

 private:
  struct Service {
    std::string name;
    Thread::Continuation run;
  };
  struct Symbol {
    uint32_t bytes;
    std::string name;
  };
  // Why a packet cannot run.
  struct Refusal {
    std::string_view rule;
    std::string details;
  };

  CodeBlock& Find(Thread& thread, uint32_t address);
  CodeBlock Build(Thread& thread, uint32_t address) const;
  tl::expected<DecodedPacket, Refusal> Decode(uint32_t address) const;
  std::vector<uint32_t> WordsAt(uint32_t address) const;
  static void RunService(Thread& thread, const Step& step);

  Machine& machine_;
  uint64_t version_ = 0;
  std::array<CodeBlock*, 1 << 12> recent_{};
  std::unordered_map<uint32_t, CodeBlock> blocks_;
  std::deque<Service> services_;
  std::map<uint32_t, Symbol> symbols_;
};

}  // namespace hexkiln::emulator
