#include "emulator/core/clock.h"

#include <algorithm>
#include <cmath>

namespace hexkiln::emulator {

Cycle Calendar::Book(Cycle start, double work_cycles) {
  for (Cycle number = start / kSlotCycles;; ++number) {
    Slot& slot = slots_[number % slots_.size()];
    if (slot.number != number) slot = {number, 0};
    // Work begins at once in a slot with room: those who booked it first only had an earlier turn.
    const double begin = number == start / kSlotCycles ? start % kSlotCycles : slot.booked;
    const double taken = std::min(work_cycles, kSlotCycles - std::max(begin, slot.booked));
    slot.booked += taken;
    work_cycles -= taken;
    if (work_cycles <= 0)
      return number * kSlotCycles + static_cast<Cycle>(std::ceil(begin + taken));
  }
}

}  // namespace hexkiln::emulator
