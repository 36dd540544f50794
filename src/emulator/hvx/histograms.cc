// Histograms. The bins are all 32 registers, and the input is what the packet's .tmp load read.
// Each 16 bytes of input have a histogram of their own, in the same 16 bytes of every register.
#include <cstring>

#include "emulator/hvx/table.h"

namespace hexkiln::emulator::hvx {
namespace {

constexpr uint32_t kGroupBytes = 16;

enum Form : uint8_t {
  kPlain = 0,
  kWeighted = 1,  // each value is followed by its weight
  kMasked = 2,    // by Qv, the first operand
  kSaturating = 4,
  kOneParity = 8,  // only values whose bit 0 is the immediate, the last operand
};

// Bins of 32 bits are half as many, so each takes two values.
template <class Bin, int kForm>
void Count(Thread& thread, const Step& step) {
  const Vector input = thread.registers.tmp_load;
  for (uint32_t i = 0; i < kVectorBytes; i += kForm & kWeighted ? 2 : 1) {
    const uint32_t value = input.bytes[i];
    if (kForm & kMasked && thread.At<Vector>(step[0]).bytes[i] == 0) continue;
    if (kForm & kOneParity && value % 2 != thread.Word(step[kForm & kMasked ? 1 : 0])) continue;

    const uint32_t offset =
        i / kGroupBytes * kGroupBytes + value % 8 * 2 / sizeof(Bin) * sizeof(Bin);
    uint8_t* place = &thread.registers.v[value / 8].bytes[offset];
    Bin bin;
    std::memcpy(&bin, place, sizeof(bin));
    const uint32_t sum = bin + (kForm & kWeighted ? input.bytes[i + 1] : 1);
    bin = kForm & kSaturating ? std::min<uint32_t>(sum, std::numeric_limits<Bin>::max()) : sum;
    std::memcpy(place, &bin, sizeof(bin));
  }
}

}  // namespace

void DefineHistograms(Table& table) {
  table.Set({V6_vhist}, Count<uint16_t, kPlain>);
  table.Set({V6_vhistq}, Count<uint16_t, kMasked>);
  table.Set({V6_vwhist256}, Count<uint16_t, kWeighted>);
  table.Set({V6_vwhist256q}, Count<uint16_t, kWeighted | kMasked>);
  table.Set({V6_vwhist256_sat}, Count<uint16_t, kWeighted | kSaturating>);
  table.Set({V6_vwhist256q_sat}, Count<uint16_t, kWeighted | kMasked | kSaturating>);
  table.Set({V6_vwhist128}, Count<uint32_t, kWeighted>);
  table.Set({V6_vwhist128q}, Count<uint32_t, kWeighted | kMasked>);
  table.Set({V6_vwhist128m}, Count<uint32_t, kWeighted | kOneParity>);
  table.Set({V6_vwhist128qm}, Count<uint32_t, kWeighted | kMasked | kOneParity>);
}

}  // namespace hexkiln::emulator::hvx
