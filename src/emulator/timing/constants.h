// The constants of the cycle model. Times are core cycles unless their name says otherwise.
#pragma once

#include <cstdint>

namespace hexkiln::emulator {

struct CoreTiming {
  double mhz = 1478.4;  // until a vote changes it
  int hardware_threads = 6;
  int hvx_contexts = 4;
  double packets_per_cycle = 2;  // of all threads together; one thread issues at most one

  // From a packet to the first that may use its result.
  int alu_cycles = 2;
  int multiply_cycles = 3;
  int float_cycles = 4;
  int load_cycles = 3;

  int branch_cycles = 2;      // lost to a taken branch; hardware loops lose none
  int mispredict_cycles = 6;  // lost when a branch goes against its hint, or to a register
  int fence_cycles = 20;      // syncht or barrier, with nothing to wait for
  int service_cycles = 100;   // a call into the system
  int wake_cycles = 1000;     // until a woken thread runs
};

struct HvxTiming {
  int issue_cycles = 2;            // between two HVX packets of one thread
  double packets_per_cycle = 1.7;  // of all threads together
  int early_read_cycles = 4;       // from a result to a multiply, shift or permute that reads it
  int to_scalar_cycles = 250;      // vextract
};

struct MemoryTiming {
  double ddr_gb_per_s = 36;  // shared by every reader and writer
  double ddr_latency_ns = 170;
  uint32_t l1_bytes = 16 << 10;  // for scalar accesses; HVX reads from L2
  uint32_t l2_bytes = 1 << 20;
  int l2_cycles = 20;              // a scalar load that misses L1
  int vector_l2_cycles = 2;        // added to a vector load that hits L2
  double l2fetch_gb_per_s = 22;    // one thread's prefetch engine
  double store_miss_gb_per_s = 7;  // one thread's stores to lines that L2 lacks
  int scalar_vtcm_load_cycles = 48;
  int scalar_vtcm_store_cycles = 14;
  int maintenance_line_cycles = 4;  // cleaning or invalidating one cached line
};

struct Timing {
  CoreTiming core;
  HvxTiming hvx;
  MemoryTiming memory;
};

}  // namespace hexkiln::emulator
