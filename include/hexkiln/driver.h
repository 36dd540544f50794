// What libhexkiln asks of a driver. Applications use hexkiln.h instead.
//
// Functions are only ever added at the end of the table, and the runtime calls none that lies
// beyond `struct_size`, so either side may be the newer one.
#pragma once

#include "hexkiln/hexkiln.h"

#ifdef __cplusplus
extern "C" {
#endif

// Changes only if the meaning of an existing function does.
#define HEXKILN_DRIVER_ABI 1

// Each function is that of hexkiln.h with the like name. The runtime has refused null arguments.
typedef struct HexkilnDriver {
  size_t struct_size;
  const char* (*version)(void);
  const char* (*last_error)(void);
  HexkilnStatus (*list_paths)(HexkilnVisitPath visit, void* user);  // the driver's own parts
  HexkilnStatus (*list_devices)(HexkilnVisitDevice visit, void* user);
  HexkilnStatus (*select_device)(const HexkilnOption* options, HexkilnVisitDevice visit,
                                 void* user);
  HexkilnStatus (*check_graph)(const HexkilnGraph* graph, const HexkilnOption* options,
                               HexkilnVisitRefusal visit, void* user);
  HexkilnStatus (*create_model)(const HexkilnGraph* graph, const HexkilnOption* options,
                                HexkilnModel** model);
  void (*destroy_model)(HexkilnModel* model);
  HexkilnStatus (*run_model)(HexkilnModel* model, const HexkilnTensor* inputs, size_t input_count,
                             HexkilnAllocateOutput allocate, void* user, HexkilnRunStats* stats);
  HexkilnStatus (*profile_model)(HexkilnModel* model, const HexkilnTensor* inputs,
                                 size_t input_count, HexkilnAllocateOutput allocate, void* user,
                                 HexkilnRunStats* stats, HexkilnVisitTask visit, void* visit_user);
} HexkilnDriver;

// The one symbol that a driver exports. Null if it does not speak that ABI.
HEXKILN_API const HexkilnDriver* HexkilnGetDriver(uint32_t abi);

#ifdef __cplusplus
}
#endif
