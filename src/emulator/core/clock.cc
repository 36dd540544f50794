#include "emulator/core/clock.h"

#include <algorithm>
#include <cmath>

namespace hexkiln::emulator {

Cycle Calendar::Book(Cycle start, double work_cycles) {
  double not_before = static_cast<double>(start % kSlotCycles);  // within the slot
  for (Cycle number = start / kSlotCycles;; ++number, not_before = 0) {
    Slot& slot = slots_[number % slots_.size()];
    if (slot.number != number) slot = {number, 0};
    const double begin = std::max(slot.booked, not_before);
    const double taken = std::min(work_cycles, kSlotCycles - begin);
    slot.booked += taken;
    work_cycles -= taken;
    if (work_cycles <= 0)
      return number * kSlotCycles + static_cast<Cycle>(std::ceil(begin + taken));
  }
}

}  // namespace hexkiln::emulator
