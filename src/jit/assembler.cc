#include "jit/assembler.h"

#include <cstring>

#include "base/math.h"
#include "isa/encode.h"

namespace hexkiln::jit {
namespace {

// The operand that holds a label, or null.
int32_t* LabelOperand(isa::Instruction& instruction) {
  const isa::OpInfo& info = isa::Info(instruction.op);
  if (instruction.op == isa::Op::C4_addipc) return &instruction.operands[info.extendable];
  for (int i = 0; i < info.operand_count; ++i) {
    if (info.operand[i].pc_relative) return &instruction.operands[i];
  }
  return nullptr;
}

}  // namespace

isa::Packet PacketOf(std::initializer_list<isa::Instruction> instructions) {
  isa::Packet packet;
  for (const isa::Instruction& instruction : instructions) packet.Add(instruction);
  return packet;
}

Label Assembler::NewLabel() {
  labels_.emplace_back();
  return std::ssize(labels_) - 1;
}

void Assembler::Bind(Label label) { labels_[label] = {Target::kInCode, code_bytes_}; }

void Assembler::Emit(const isa::Packet& packet) {
  packets_.push_back(packet);
  code_bytes_ += isa::EncodedBytes(packet);
}

void Assembler::EmitData(Label label, std::span<const uint8_t> bytes) {
  data_.resize(RoundUp(data_.size(), kVectorBytes));
  labels_[label] = {Target::kInData, static_cast<int>(data_.size())};
  data_.insert(data_.end(), bytes.begin(), bytes.end());
}

Result<Code> Assembler::Finish() const {
  const int data_start = data_.empty() ? code_bytes_ : RoundUp(code_bytes_, kVectorBytes);
  std::vector<uint32_t> words;
  for (size_t index = 0; index < packets_.size(); ++index) {
    isa::Packet packet = packets_[index];
    for (isa::Instruction& instruction : std::span(packet.instruction).first(packet.count)) {
      int32_t* operand = LabelOperand(instruction);
      if (operand == nullptr) continue;
      const bool known = *operand >= 0 && *operand < std::ssize(labels_);
      const Target target = known ? labels_[*operand] : Target{};
      if (target.section == Target::kUnbound) {
        return Internal("packet {}: label {} is never bound", index, *operand);
      }
      const int section_start = target.section == Target::kInData ? data_start : 0;
      *operand = section_start + target.offset - 4 * std::ssize(words);
    }
    if (const Status encoded = isa::Encode(packet, words); !encoded) {
      return Internal("packet {}: {}", index, encoded.error().message);
    }
  }

  Code code(data_start);
  std::ranges::copy(std::span(reinterpret_cast<const uint8_t*>(words.data()), code_bytes_),
                    code.begin());
  code.insert(code.end(), data_.begin(), data_.end());
  return code;
}

}  // namespace hexkiln::jit
