// The constants of the cycle model. Times are core cycles unless their name says otherwise.
//
// The defaults describe the SM8550; socs.cc has what differs on other chips. Each value names its
// source in brackets, which docs/cycle-model.md lists, or is marked as assumed. A value changes
// only with a source, in a commit of its own.
#pragma once

#include <cstdint>
#include <string_view>

#include "target/soc.h"

namespace hexkiln::emulator {

struct CoreTiming {
  double mhz = 1478.4;        // at the highest corner, and until a vote changes it [Kokoro]
  double turbo_mhz = 1401.6;  // [Kokoro]
  double unvoted_mhz = 790;   // assumed: as on the SM8475
  double lowest_mhz = 298;  // with votes but none for the clock: 2.65 times slower again [npu-open]

  int hardware_threads = 6;      // assumed: as on the SM8750
  int hvx_contexts = 4;          // [Kokoro, cdsp_peak]
  double packets_per_cycle = 2;  // of all threads together; one thread issues at most one [Kokoro]

  // From a packet to the first that may use its result. Assumed.
  int alu_cycles = 2;
  int multiply_cycles = 3;
  int float_cycles = 4;
  int load_cycles = 3;

  // Assumed.
  int branch_cycles = 2;      // lost to a taken branch; hardware loops lose none
  int mispredict_cycles = 6;  // lost when a branch goes against its hint, or to a register
  int fence_cycles = 20;      // syncht or barrier, with nothing to wait for
  int service_cycles = 100;   // a call into the system
  int wake_cycles = 1000;     // until a woken thread runs
};

struct HvxTiming {
  int issue_cycles = 2;            // between two HVX packets of one thread [Kokoro]
  double packets_per_cycle = 1.7;  // of all threads together; fitted to thread scaling [Kokoro]
  int early_read_cycles = 4;   // from a result to a multiply, shift or permute that reads it [LLVM]
  int element_cycles = 1;      // for each element of a gather or scatter; assumed
  int to_scalar_cycles = 250;  // vextract; assumed: as on the SM8475 [onnxsim]
};

struct MemoryTiming {
  double ddr_gb_per_s = 36;      // shared by every reader and writer [Kokoro]
  double ddr_latency_ns = 170;   // assumed
  double misses_in_flight = 4;   // of vector loads at rising addresses [cdsp_peak]
  uint32_t l1_bytes = 16 << 10;  // for scalar accesses, as HVX reads from L2; assumed
  uint32_t l2_bytes = 1 << 20;   // assumed
  int l2_cycles = 20;            // a scalar load that misses L1; assumed
  int vector_l2_cycles = 2;      // added to a vector load that hits L2; assumed
  double l2_fill_gb_per_s = 37;  // of all threads together; assumed: as on the SM8750 [tilelang]
  double l2fetch_gb_per_s = 22;  // one thread's prefetches; assumed: as on the SM8475 [onnxsim]
  double store_miss_gb_per_s = 9.6;  // one thread's stores to lines that L2 lacks [cdsp_peak]
  // Fitted to memcpy out of and into VTCM [Kokoro].
  int scalar_vtcm_load_cycles = 48;
  int scalar_vtcm_store_cycles = 14;
  int maintenance_line_cycles = 4;  // cleaning or invalidating one cached line; assumed
};

// A tile is 32 x 32 x 32 products, so one packet of 64 byte rows does two, or four with 64 columns.
struct HmxTiming {
  double half_tile_cycles = 10;        // [HMX JIT]
  double byte_tile_cycles = 3.2;       // [cdsp_peak]; assumed for 4-bit weights too
  double wide_byte_tile_cycles = 2.6;  // with weight `:deep` [cdsp_peak]
  double long_range_slowdown = 2.5;    // if the weight range exceeds what is used [qcom_htp]

  double half_read_out_cycles = 10;  // fitted [HMX JIT]
  double byte_read_out_cycles = 6;   // [cdsp_peak]
  double clear_cycles = 1;           // assumed
  double bias_cycles = 2;            // assumed: 256 bytes, where a tile reads 4096
  // From one bias load to the next. Fitted to the 32 ns that the smallest kernels take [HMX JIT].
  double bias_interval_cycles = 47;
  // From the end of an operation until syncht sees it: one tile timed alone takes 0.21 us [Kokoro].
  int result_cycles = 250;
  int queue_depth = 16;  // operations that may wait behind the issuing thread; assumed

  // Assumed: as on the SM8750 [tilelang].
  double slowdown_beside_hvx = 1.07;
  double slowdown_with_own_hvx = 1.22;
};

struct DmaTiming {
  double gb_per_s = 49;  // of one engine, if DDR keeps up [Kokoro]
  // Assumed.
  double start_ns = 350;       // from idle: a DDR latency for the descriptor and one for the data
  int descriptor_cycles = 60;  // for each, during which the engine moves nothing
  int row_cycles = 4;
};

// What a FastRPC call costs beyond the DSP's own work.
struct RpcTiming {
  double call_us = 240;  // there and back, with small arguments [Kokoro]
  // Assumed.
  double host_maintenance_gb_per_s = 10;  // the host cleaning or invalidating a shared argument
  double host_copy_gb_per_s = 4;          // staging an argument that is not in shared memory
  double vtcm_acquire_us = 5;             // as on the SM8750, uncontended [tilelang]
};

struct Timing {
  std::string_view part = "SM8550";  // the chip that these constants describe
  CoreTiming core;
  HvxTiming hvx;
  MemoryTiming memory;
  HmxTiming hmx;
  DmaTiming dma;
  RpcTiming rpc;
};

// A chip with no set of its own borrows the nearest; `part` then differs from the chip's.
Timing TimingFor(const target::Soc& soc);

// The same for a user's run: a borrowed set is announced on standard error.
Timing AnnouncedTimingFor(const target::Soc& soc);

}  // namespace hexkiln::emulator
