/* How a skel links to its DSP process. The headers beside this one declare the services that open
 * projects have called from an unsigned process on real chips; no device has run these copies. */
#pragma once

#ifdef __cplusplus
#define HEXKILN_C_LINKAGE extern "C"
#define HEXKILN_STATIC_ASSERT(condition) static_assert(condition)
#else
#define HEXKILN_C_LINKAGE extern
#define HEXKILN_STATIC_ASSERT(condition) _Static_assert(condition, #condition)
#endif

/* Every firmware has it. One unresolved import of this kind fails the whole load. */
#define HEXKILN_IMPORT HEXKILN_C_LINKAGE __attribute__((visibility("default")))

/* Null where the firmware lacks it: test the address before calling. */
#define HEXKILN_WEAK_IMPORT HEXKILN_C_LINKAGE __attribute__((visibility("default"), weak))
