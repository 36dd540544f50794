// Packets on real registers, labels and data, to machine code.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/result.h"
#include "isa/packet.h"

namespace hexkiln::jit {

inline constexpr int kVectorBytes = 128;

// Position-independent, provided that it starts on a multiple of kVectorBytes.
using Code = std::vector<uint8_t>;

using Label = int32_t;

// Of up to four instructions.
isa::Packet PacketOf(std::initializer_list<isa::Instruction> instructions);

class Assembler {
 public:
  Label NewLabel();
  void Bind(Label label);

  // An operand that is relative to the program counter holds a Label.
  void Emit(const isa::Packet& packet);

  // Places vector-aligned bytes after the code and binds the label to them.
  void EmitData(Label label, std::span<const uint8_t> bytes);

  // Checks every operand and packet rule; an error names the first packet that breaks one.
  Result<Code> Finish() const;

 private:
  struct Target {
    enum { kUnbound, kInCode, kInData } section = kUnbound;
    int offset = 0;
  };

  std::vector<isa::Packet> packets_;
  std::vector<Target> labels_;
  std::vector<uint8_t> data_;
  int code_bytes_ = 0;
};

}  // namespace hexkiln::jit
