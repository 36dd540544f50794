// Modelled time, and the resources that threads share in it.
#pragma once

#include <array>
#include <cstdint>

namespace hexkiln::emulator {

using Cycle = uint64_t;  // of the core clock, since reset

// Relates cycles to seconds, across changes of frequency.
class Clock {
 public:
  explicit Clock(double mhz) : mhz_(mhz) {}

  double mhz() const { return mhz_; }
  double Nanoseconds(Cycle at) const {
    return changed_ns_ + static_cast<double>(static_cast<int64_t>(at - changed_)) * 1e3 / mhz_;
  }
  Cycle CyclesIn(double nanoseconds) const { return static_cast<Cycle>(nanoseconds * mhz_ / 1e3); }
  double CyclesPerByte(double gb_per_s) const { return mhz_ / 1e3 / gb_per_s; }

  void SetMhz(Cycle at, double mhz) {
    changed_ns_ = Nanoseconds(at);
    changed_ = at;
    mhz_ = mhz;
  }

 private:
  double mhz_;
  Cycle changed_ = 0;
  double changed_ns_ = 0;
};

// A resource that does one cycle of work each cycle, for whoever books it. Threads are emulated in
// turns, so bookings do not come in order of time; a calendar lets a late one fill an earlier gap.
class Calendar {
 public:
  // When `work_cycles` of work are done, if begun no earlier than `start`.
  Cycle Book(Cycle start, double work_cycles);

 private:
  static constexpr Cycle kSlotCycles = 256;

  struct Slot {
    Cycle number = 0;
    double booked = 0;
  };
  std::array<Slot, 4096> slots_{};  // a ring
};

}  // namespace hexkiln::emulator
