// Gather and scatter. Each lane is an offset into a region of VTCM that starts at Rt and whose last
// byte is Mu further on. What falls outside the region, or is masked off, is dropped.
#include <cstring>

#include "emulator/core/machine.h"
#include "emulator/hvx/table.h"

namespace hexkiln::emulator::hvx {
namespace {

// The operands are [Qs,] Rt, Mu, the offsets and, for a scatter, the data.
template <class Element, class Offset>
class Transfer {
 public:
  Transfer(Thread& thread, const Step& step, bool masked)
      : thread_(thread),
        mask_(masked ? &thread.At<Vector>(step[0]) : nullptr),
        operands_(&step[masked ? 1 : 0]),
        base_(thread.Word(operands_[0]) & ~kWithinElement),
        last_(thread.Word(operands_[1]) | kWithinElement) {}

  void Gather() {
    Begin("gather-outside-vtcm");
    Registers& registers = thread_.registers;
    registers.vtmp_mask = {};
    ForEachRun([&](uint32_t lane_byte, uint32_t address, uint32_t bytes) {
      std::memcpy(&registers.vtmp.bytes[lane_byte], thread_.LoadLanes(address, bytes), bytes);
      std::memset(&registers.vtmp_mask.bytes[lane_byte], 0xff, bytes);
    });
  }

  void Scatter() {
    Begin("scatter-outside-vtcm");
    ForEachRun([&](uint32_t lane_byte, uint32_t address, uint32_t bytes) {
      std::memcpy(Place(address, bytes), &thread_.At<Vector>(operands_[3]).bytes[lane_byte], bytes);
    });
  }

  // Unlike the others, it aligns each offset.
  void ScatterAdd() {
    Begin("scatter-outside-vtcm");
    for (uint32_t i = 0; i < kElements; ++i) {
      const uint32_t offset = OffsetOf(i) & ~kWithinElement;
      if (offset > last_) continue;
      *reinterpret_cast<Element*>(Place(base_ + offset, sizeof(Element))) +=
          (&thread_.At<Element>(operands_[3]))[i];
    }
  }

 private:
  static constexpr uint32_t kElements = kVectorBytes / sizeof(Element);
  static constexpr uint32_t kWithinElement = sizeof(Element) - 1;

  // The chip works on in the background; the model makes the thread wait instead.
  void Begin(std::string_view rule) {
    Machine& machine = thread_.machine();
    const uint64_t bytes = uint64_t{last_} + 1;
    if (!machine.memory().IsVtcm(base_) || machine.memory().Peek(base_, bytes) == nullptr) {
      thread_.Fault(rule, fmt::format("the region of {} bytes at {:#010x} does not lie in VTCM",
                                      bytes, base_));
    }
    thread_.now += kElements * machine.timing().hvx.element_cycles;
  }

  // Offsets wider than the elements come in a pair, the even ones in its low register.
  uint32_t OffsetOf(uint32_t element) const {
    const Offset* offsets = &thread_.At<Offset>(operands_[2]);
    if (sizeof(Offset) == sizeof(Element)) return offsets[element];
    return offsets[element / 2 + element % 2 * kElements / 2];
  }

  // Calls back for each run of an element's bytes that are transferred and share a line.
  template <class F>
  void ForEachRun(F transfer) const {
    for (uint32_t i = 0; i < kElements; ++i) {
      const uint64_t offset = OffsetOf(i);
      const uint32_t lane = i * sizeof(Element);
      const auto wanted = [&](uint32_t byte) {
        return byte < sizeof(Element) && offset + byte <= last_ &&
               (mask_ == nullptr || mask_->bytes[lane + byte] != 0);
      };
      for (uint32_t first = 0, end = 1; first < sizeof(Element); first = end++) {
        if (!wanted(first)) continue;
        while (wanted(end) && (base_ + offset + end) % kVectorBytes != 0) ++end;
        transfer(lane + first, base_ + offset + first, end - first);
      }
    }
  }

  uint8_t* Place(uint32_t address, uint32_t bytes) const {
    const uint32_t first = address % kVectorBytes;
    return &thread_.StoreVector(address - first, first, first + bytes - 1).bytes[first];
  }

  Thread& thread_;
  const Vector* mask_;
  const Operand* operands_;
  uint32_t base_;
  uint32_t last_;
};

template <class Element, class Offset>
void DefineTransfers(Table& table, std::array<isa::Op, 2> gather, std::array<isa::Op, 3> scatter) {
  using T = Transfer<Element, Offset>;
  table.Set({gather[0]}, [](Thread& t, const Step& s) { T(t, s, false).Gather(); });
  table.Set({gather[1]}, [](Thread& t, const Step& s) { T(t, s, true).Gather(); });
  table.Set({scatter[0]}, [](Thread& t, const Step& s) { T(t, s, false).Scatter(); });
  table.Set({scatter[1]}, [](Thread& t, const Step& s) { T(t, s, true).Scatter(); });
  table.Set({scatter[2]}, [](Thread& t, const Step& s) { T(t, s, false).ScatterAdd(); });
}

}  // namespace

void DefineGatherAndScatter(Table& table) {
  DefineTransfers<uint16_t, uint16_t>(table, {V6_vgathermh, V6_vgathermhq},
                                      {V6_vscattermh, V6_vscattermhq, V6_vscattermh_add});
  DefineTransfers<uint16_t, uint32_t>(table, {V6_vgathermhw, V6_vgathermhwq},
                                      {V6_vscattermhw, V6_vscattermhwq, V6_vscattermhw_add});
  DefineTransfers<uint32_t, uint32_t>(table, {V6_vgathermw, V6_vgathermwq},
                                      {V6_vscattermw, V6_vscattermwq, V6_vscattermw_add});
}

}  // namespace hexkiln::emulator::hvx
