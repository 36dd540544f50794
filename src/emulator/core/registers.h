// The registers of one thread.
#pragma once

#include <array>
#include <cstdint>

namespace hexkiln::emulator {

inline constexpr uint32_t kVectorBytes = 128;

struct alignas(kVectorBytes) Vector {
  std::array<uint8_t, kVectorBytes> bytes;
};

// What memory and vector registers hold before their first write: NaN in every float format.
inline constexpr uint8_t kPoisonByte = 0xff;

struct ScalarRegisters {
  alignas(8) std::array<uint32_t, 32> r;
  std::array<uint32_t, 32> c;  // by isa::control; counters, PC and p3:0 are not kept here
  std::array<uint32_t, 4> p;   // in the low byte
  std::array<uint32_t, 2> zero;

  friend bool operator==(const ScalarRegisters&, const ScalarRegisters&) = default;
};

// One numbering of all register files, for ordering a packet's steps and for timing results.
inline constexpr int kFirstControl = 32;
inline constexpr int kFirstPredicate = 64;
inline constexpr int kFirstVector = 68;
inline constexpr int kFirstVectorPredicate = 100;
inline constexpr int kRegisterCount = 104;
// Every HVX packet waits for this and sets it, which spaces such packets out.
inline constexpr int kHvxIssue = kRegisterCount;
inline constexpr int kTimedRegisters = kRegisterCount + 1;

struct Registers : ScalarRegisters {
  std::array<uint32_t, 128> spare_words;  // hold values within a packet

  std::array<Vector, 32> v;
  std::array<Vector, 4> q;  // a byte per bit: 0 or 0xff
  Vector vtmp;              // what vgather leaves for `vmem(...) = vtmp.new`
  Vector vtmp_mask;         // which of its bytes were gathered, as in q
  Vector tmp_load;          // what the packet's `Vd.tmp = vmem(...)` loaded, for vhist
  std::array<Vector, 32> spare_vectors;
};

}  // namespace hexkiln::emulator
