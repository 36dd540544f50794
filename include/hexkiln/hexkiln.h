// The C API of libhexkiln. Every function may be called from any thread.
//
// A struct that begins with `struct_size` may gain fields at its end: whoever provides the memory
// sets the size, and the other side touches nothing beyond it. Pointers given to a callback are
// valid until it returns.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HEXKILN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Errors

typedef enum HexkilnStatus {
  HEXKILN_OK = 0,
  HEXKILN_BAD_INPUT = 1,    // an argument is wrong
  HEXKILN_UNSUPPORTED = 2,  // valid, but beyond this driver or chip
  HEXKILN_FAILED = 3,       // the system, the transport or the DSP
  HEXKILN_INTERNAL = 4,     // a bug in Hexkiln
} HexkilnStatus;

// The cause of this thread's latest failure; valid until its next one.
HEXKILN_API const char* HexkilnLastError(void);

// The installation

// The runtime's "major.minor.patch".
HEXKILN_API const char* HexkilnVersion(void);

// Visits "ep", "runtime", "include_dir", "driver", "skel_dir" and "emulator_dir".
typedef void (*HexkilnVisitPath)(void* user, const char* part, const char* path);
HEXKILN_API HexkilnStatus HexkilnListPaths(HexkilnVisitPath visit, void* user);

// Devices

// Option lists end with a null key, and may themselves be null. An unknown key is an error.
// `device` is "npu" (the default), "emulator" or "emulator:SOC"; docs/usage.md lists the others.
typedef struct HexkilnOption {
  const char* key;
  const char* value;
} HexkilnOption;

typedef struct HexkilnDevice {
  size_t struct_size;
  const char* name;     // the value of the option `device` that selects it
  const char* soc;      // "SM8550"; empty if unknown, as are the next two
  const char* product;  // "Snapdragon 8 Gen 2"
  const char* arch;     // "v73"
  int32_t vtcm_mb;      // 0 if unknown
  int32_t emulated;
} HexkilnDevice;

typedef void (*HexkilnVisitDevice)(void* user, const HexkilnDevice* device);

// Visits this machine's NPU, if it has one, and then each emulated SoC.
HEXKILN_API HexkilnStatus HexkilnListDevices(HexkilnVisitDevice visit, void* user);

// Checks the options and visits the device that they select, without opening it. Gives
// HEXKILN_UNSUPPORTED for "npu" on a machine that has none.
HEXKILN_API HexkilnStatus HexkilnSelectDevice(const HexkilnOption* options,
                                              HexkilnVisitDevice visit, void* user);

// Graphs

typedef struct HexkilnBytes {
  const void* data;
  size_t size;
} HexkilnBytes;

// Borrowed only for the call that it is given to.
typedef struct HexkilnGraph {
  HexkilnBytes structure;  // a FlatBuffer of graph.fbs
  const HexkilnBytes* constants;
  size_t constant_count;
} HexkilnGraph;

// Visits each node that the driver cannot run, by its index in the graph.
typedef void (*HexkilnVisitRefusal)(void* user, size_t node, const char* reason);
HEXKILN_API HexkilnStatus HexkilnCheckGraph(const HexkilnGraph* graph, const HexkilnOption* options,
                                            HexkilnVisitRefusal visit, void* user);

// Models

typedef struct HexkilnModel HexkilnModel;

HEXKILN_API HexkilnStatus HexkilnCreateModel(const HexkilnGraph* graph,
                                             const HexkilnOption* options, HexkilnModel** model);

// No run of the model may be under way. Null is allowed.
HEXKILN_API void HexkilnDestroyModel(HexkilnModel* model);

// Dense and row-major.
typedef struct HexkilnTensor {
  int32_t type;  // as ONNX numbers them: 1 is float32
  const int64_t* shape;
  size_t rank;
  HexkilnBytes bytes;
} HexkilnTensor;

// Gives `output->bytes.size` bytes for the output with this index. Null fails the run, unless the
// output is empty.
typedef void* (*HexkilnAllocateOutput)(void* user, size_t index, const HexkilnTensor* output);

typedef struct HexkilnRunStats {
  size_t struct_size;
  double dsp_us;      // from inputs in DDR to outputs in DDR
  double total_us;    // with the calls and their cache maintenance
  int32_t rpc_calls;  // of the inference itself, not of preparing a new shape
  int32_t modelled;   // the times are the emulator's, not measured
  double prepare_us;  // measured on the host before the run: compiling and loading a new shape
} HexkilnRunStats;

// Inputs are in the graph's order. `stats` may be null.
HEXKILN_API HexkilnStatus HexkilnRunModel(HexkilnModel* model, const HexkilnTensor* inputs,
                                          size_t input_count, HexkilnAllocateOutput allocate,
                                          void* user, HexkilnRunStats* stats);

// Profiles

typedef enum HexkilnUnit {
  HEXKILN_UNIT_DMA = 0,
  HEXKILN_UNIT_HMX = 1,
  HEXKILN_UNIT_HVX = 2,  // with the scalar work of its threads
} HexkilnUnit;

// A piece of work on one unit. Those of one unit and thread do not overlap.
typedef struct HexkilnTask {
  size_t struct_size;
  HexkilnUnit unit;
  int32_t thread;
  int64_t node;           // its index in the graph; -1 for the copying of an output
  const char* node_name;  // empty if there is none, as are the next three
  const char* op;         // the node's operator
  const char* step;       // what the compiler made of the node, and of any fused with it
  const char* kernel;
  double begin_us;  // since the run began on the DSP
  double end_us;
  double floor_us;           // the next two at the chip's peak rates; 0 if those are unknown
  int64_t hmx_tiles;         // products of 32 x 32 x 32
  int64_t ddr_bytes;         // that DMA reads or writes
  int64_t vtcm_taken_bytes;  // of the buffers that it is the first to use
  int64_t vtcm_freed_bytes;  // and the last
} HexkilnTask;

typedef void (*HexkilnVisitTask)(void* user, const HexkilnTask* task);

// HexkilnRunModel that then visits each task. Noting their times makes the run a little longer.
HEXKILN_API HexkilnStatus HexkilnProfileModel(HexkilnModel* model, const HexkilnTensor* inputs,
                                              size_t input_count, HexkilnAllocateOutput allocate,
                                              void* user, HexkilnRunStats* stats,
                                              HexkilnVisitTask visit, void* visit_user);

#ifdef __cplusplus
}
#endif
