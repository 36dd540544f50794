// What the instruction table says of each instruction. table/all.def explains the rows.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "isa/op.h"
#include "isa/registers.h"

namespace hexkiln::isa {

inline constexpr int kMaxOperands = 6;
inline constexpr int8_t kNoOperand = -1;

enum class OperandKind : uint8_t {
  kReg,
  kRegPair,  // named by its even register
  kPred,
  kControl,
  kControlPair,
  kModifier,  // 0 or 1, for m0 or m1
  kVec,
  kVecPair,  // n is the low half and n ^ 1 the high, so an odd n is a swapped pair such as v0:1
  kVecPred,
  kImm,
};

enum class Access : uint8_t { kRead, kWrite, kReadWrite };

struct OperandInfo {
  uint32_t field = 0;  // its bits in the word
  OperandKind kind = OperandKind::kImm;
  Access access = Access::kRead;
  char letter = 0;      // 's' for Rs, Rss or Ns; 'i' for #s8 or #u6, 'I' for #S8 or #U6
  uint8_t bits = 0;     // the width of the field
  bool is_new = false;  // reads what another instruction of the packet writes: Pu.new, Nt.new

  // Immediates only.
  uint8_t shift = 0;  // the value is a multiple of 1 << shift, unless extended
  bool is_signed = false;
  bool pc_relative = false;
  bool extendable = false;

  bool reads() const { return access != Access::kWrite; }
  bool writes() const { return access != Access::kRead; }
};

// Which sub-instructions may pair up in a duplex depends on their groups.
enum class SubGroup : uint8_t { kA, kL1, kL2, kS1, kS2 };
inline constexpr int kSubInstructionBits = 13;

enum class Unit : uint8_t { kScalar, kHvx, kHmx, kDma };

// The HVX pipes that an instruction occupies: two multipliers, a shifter and a permuter.
enum class HvxPipes : uint8_t {
  kNone,  // not HVX, or a .tmp load or a .new store
  kAny,
  kAnyPair,  // both multipliers, or the shifter and the permuter
  kMultiply,
  kBothMultiplies,
  kShift,
  kPermute,
  kShiftAndPermute,
  kAll,
};

enum Flag : uint32_t {
  kLoad = 1 << 0,  // with kStore: memw(Rs+#u6) += Rt and the like
  kStore = 1 << 1,
  kBranch = 1 << 2,  // jumps, calls and returns
  kCall = 1 << 3,
  kConditional = 1 << 4,      // has an `if`
  kNegated = 1 << 5,          // if (!...)
  kPredicateNew = 1 << 6,     // if (Pu.new), if (p0.new)
  kHintTaken = 1 << 7,        // :t
  kNewValue = 1 << 8,         // reads a register or vector as Nt.new or Os.new
  kCur = 1 << 9,              // Vd.cur: the rest of the packet reads the loaded value
  kTmp = 1 << 10,             // Vd.tmp: likewise, and the register is not written
  kSubInstruction = 1 << 11,  // half of a duplex
  kSolo = 1 << 12,            // alone in its packet
  kFloat = 1 << 13,           // scalar floating point
  kQfloat = 1 << 14,          // HVX floating point that every chip from v68 has
  kIeeeHvx = 1 << 15,         // HVX floating point that only some chips have
  kHmxActivation = 1 << 16,
  kHmxWeight = 1 << 17,
  kSetsOverflow = 1 << 18,   // may set the sticky overflow bit of USR
  kLatePredicate = 1 << 19,  // its predicate result is too late for .new

  kNeedsExtender = 1 << 20,
  kGather = 1 << 21,  // writes vtmp, for a .new store in the same packet
  kAlu32 = 1 << 22,
  kXtype = 1 << 23,

  // Limits on the rest of the packet.
  kOnlyWithAluOrXtype = 1 << 24,
  kNoSlot1Store = 1 << 25,
  kSlot1AluOnly = 1 << 26,
  kBlocksSlot1 = 1 << 27,
  kOnlyBranch = 1 << 28,
  kLastBranch = 1 << 29,
};

enum class Addressing : uint8_t {
  kNone,
  kBaseOffset,        // Rs+#s11, Rs, r29+#u5; a vector's offset counts vectors
  kAbsolute,          // #u6
  kGpRelative,        // gp+#u16; absolute when extended
  kAbsoluteSet,       // Re=#U6
  kIndexed,           // Rs+Rt<<#u2
  kScaledAbsolute,    // Rt<<#u2+#U6
  kPostIncrement,     // Rx++#s4
  kPostModifier,      // Rx++Mu
  kCircular,          // Rx++#s4:circ(Mu)
  kCircularModifier,  // Rx++I:circ(Mu)
  kBitReversed,       // Rx++Mu:brev
};

// The mem*(...) or vmem*(...) of a load or store. The int8_t members are operand indices.
struct MemoryInfo {
  Addressing addressing = Addressing::kNone;
  uint8_t bytes = 0;             // 128 for a vector
  bool is_signed = false;        // memb, memh and membh, as against memub, memuh and memubh
  int8_t base = kNoOperand;      // Rs, Rx or Re; none where the syntax says r29
  int8_t offset = kNoOperand;    // the offset, increment or absolute address
  int8_t index = kNoOperand;     // the register that is shifted
  int8_t scale = kNoOperand;     // by how much
  int8_t modifier = kNoOperand;  // Mu
  int8_t data = kNoOperand;      // what is loaded or stored
};

struct OpInfo {
  Op op;
  std::string_view name;    // "A2_addi"
  std::string_view syntax;  // "Rd = add(Rs,##s16)"; ## marks the extendable operand
  uint32_t fixed_mask;      // a word is this instruction if (word & fixed_mask) == fixed_bits
  uint32_t fixed_bits;      // a sub-instruction has its group above its 13 bits
  uint32_t flags;
  Unit unit;
  uint8_t slots;  // bit n: may issue in slot n
  HvxPipes pipes;
  uint8_t first_arch;  // as target::Arch: 0x68 for v68 and all before it
  uint8_t operand_count;
  int8_t predicate;   // the operand of `if (Pu)` or `if (Qv)`; none for p0, p1 and comparisons
  int8_t extendable;  // the operand that a constant extender widens
  MemoryInfo memory;
  std::array<OperandInfo, kMaxOperands> operand;  // in order of first appearance in the syntax
  RegisterSet implicit_reads;
  RegisterSet implicit_writes;

  // True if any of the flags is set.
  bool Is(uint32_t any_of) const { return (flags & any_of) != 0; }
  std::span<const OperandInfo> operands() const { return {operand.data(), operand_count}; }

  // The index of the operand with this letter, or kNoOperand.
  int Find(char letter) const {
    for (int i = 0; i < operand_count; ++i) {
      if (operand[i].letter == letter) return i;
    }
    return kNoOperand;
  }
};

// Indexed by Op.
std::span<const OpInfo> AllOps();

inline const OpInfo& Info(Op op) { return AllOps()[static_cast<int>(op)]; }

}  // namespace hexkiln::isa
