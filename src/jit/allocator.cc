#include "jit/allocator.h"

#include <algorithm>
#include <array>
#include <limits>

namespace hexkiln::jit {
namespace {

// In half packets: packet p reads at 2p and writes at 2p + 1.
struct Lifetime {
  int begin = std::numeric_limits<int>::max();
  int end = -1;
  bool low_eight = false;  // some instruction has only three bits to name it

  bool used() const { return end >= 0; }
};

std::vector<Lifetime> FindLifetimes(const Routine& routine, std::span<const Schedule> blocks) {
  std::vector<Lifetime> lives(routine.registers.size());
  std::vector<int> block_begin;
  int now = 0;
  for (size_t index = 0; index < blocks.size(); ++index) {
    block_begin.push_back(now);
    for (const isa::Packet& packet : blocks[index].packets) {
      for (const isa::Instruction& instruction : packet.instructions()) {
        ForEachRegister(routine, instruction, [&](VirtualReg reg, const isa::OperandInfo& operand) {
          Lifetime& life = lives[reg];
          // What is read before it is written is an argument.
          if (!life.used()) life.begin = operand.reads() ? -1 : now + 1;
          life.end = std::max(life.end, now + operand.writes());
          life.low_eight |= operand.kind == isa::OperandKind::kReg && operand.bits == 3;
        });
      }
      now += 2;
    }
    // What enters a loop and is used there is needed again by the next iteration.
    if (const int start = routine.blocks[index].loop_start; start >= 0) {
      for (Lifetime& life : lives) {
        if (life.begin < block_begin[start] && life.end >= block_begin[start]) life.end = now - 1;
      }
    }
  }
  return lives;
}

class RegisterFile {
 public:
  RegisterFile() { busy_until_.fill(-2); }

  bool IsFree(int number, int at) const { return busy_until_[number] < at; }
  void Take(int number, int until) { busy_until_[number] = until; }

  // Both return -1 if there is none.
  int FindPair(int at) const {
    for (int low = 0; low < 32; low += 2) {
      if (IsFree(low, at) && IsFree(low + 1, at)) return low;
    }
    return -1;
  }

  int FindSingle(RegFile file, const Lifetime& life) const {
    const auto is_free = [&](int number) { return IsFree(number, life.begin); };
    if (file == RegFile::kVector) {
      // Half of a pair that is already broken, if possible.
      for (int number = 31; number >= 0; --number) {
        if (is_free(number) && !is_free(number ^ 1)) return number;
      }
    }
    if (file == RegFile::kScalar && !life.low_eight && is_free(kSpareScalar)) return kSpareScalar;
    // From the top, which leaves the low eight to those that need them.
    const int count = file == RegFile::kVector       ? 32
                      : file == RegFile::kVectorPred ? 4
                      : life.low_eight               ? 8
                                                     : 16;
    for (int number = count - 1; number >= 0; --number) {
      if (is_free(number)) return number;
    }
    return -1;
  }

 private:
  static constexpr int kSpareScalar = 28;  // caller-saved, like r0 to r15

  std::array<int, 32> busy_until_;
};

Result<std::vector<int>> Assign(const Routine& routine, std::span<const Lifetime> lives) {
  std::vector<VirtualReg> order;
  for (VirtualReg reg = 0; reg < std::ssize(lives); ++reg) {
    if (lives[reg].used()) order.push_back(reg);
  }
  std::ranges::stable_sort(order, {}, [&](VirtualReg reg) { return lives[reg].begin; });

  std::array<RegisterFile, 3> files;
  std::vector<int> real(lives.size(), -1);
  for (const VirtualReg reg : order) {
    if (real[reg] >= 0) continue;
    const RegInfo& info = routine.registers[reg];
    const Lifetime& life = lives[reg];
    RegisterFile& file = files[static_cast<int>(info.file)];
    const auto give = [&](VirtualReg to, int number) {
      real[to] = number;
      file.Take(number, lives[to].end);
    };

    if (life.begin < 0 && info.fixed < 0) return Internal("a register is read before it is set");
    const bool paired = info.high_half != kNoReg || info.low_half != kNoReg;
    const int number = info.fixed >= 0 ? info.fixed
                       : paired        ? file.FindPair(life.begin)
                                       : file.FindSingle(info.file, life);
    if (number < 0 || !file.IsFree(number, life.begin)) {
      return Internal("out of {} registers", info.file == RegFile::kScalar ? "scalar" : "vector");
    }
    const VirtualReg low = info.low_half != kNoReg ? info.low_half : reg;
    give(low, number);
    if (paired) give(routine.registers[low].high_half, number + 1);
  }
  return real;
}

}  // namespace

Status AllocateRegisters(const Routine& routine, std::span<Schedule> blocks) {
  const std::vector<int> real = HK_TRY(Assign(routine, FindLifetimes(routine, blocks)));
  for (Schedule& block : blocks) {
    for (isa::Packet& packet : block.packets) {
      for (isa::Instruction& instruction : std::span(packet.instruction).first(packet.count)) {
        const isa::OpInfo& info = isa::Info(instruction.op);
        for (int i = 0; i < info.operand_count; ++i) {
          if (info.operand[i].kind == isa::OperandKind::kImm) continue;
          instruction.operands[i] = real[instruction.operands[i]];
        }
      }
    }
  }
  return {};
}

}  // namespace hexkiln::jit
