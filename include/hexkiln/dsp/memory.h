/* The host's shared buffers, which the DSP names by the host's descriptor, and the caches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "hexkiln/dsp/linkage.h"

/* For a buffer mapped with FASTRPC_MAP_FD. `physical` should be null. */
HEXKILN_IMPORT int HAP_mmap_get(int fd, void** address, uint64_t* physical);
HEXKILN_IMPORT int HAP_mmap_put(int fd);

#define HAP_PROT_READ 1
#define HAP_PROT_WRITE 2
#define HAP_MAP_FAILED ((void*)-1)

/* For a buffer mapped with FASTRPC_MAP_FD_DELAYED. */
HEXKILN_IMPORT void* HAP_mmap(void* hint, int bytes, int protection, int flags, int fd,
                              long offset);
HEXKILN_IMPORT int HAP_munmap(void* address, int bytes);

/* The same without the limit of 2 GiB; from v75. */
HEXKILN_WEAK_IMPORT void* HAP_mmap2(void* hint, size_t bytes, int protection, int flags, int fd,
                                    long offset);
HEXKILN_WEAK_IMPORT int HAP_munmap2(void* address, size_t bytes);

/* Values from github.com/qualcomm/hexagon-hypervisor, libs/qurt. */
#define QURT_MEM_CACHE_FLUSH 0
#define QURT_MEM_CACHE_INVALIDATE 1
#define QURT_MEM_CACHE_FLUSH_INVALIDATE 2
#define QURT_MEM_CACHE_FLUSH_ALL 3 /* this and the next take address and size 0 */
#define QURT_MEM_CACHE_FLUSH_INVALIDATE_ALL 4
#define QURT_MEM_ICACHE 0
#define QURT_MEM_DCACHE 1

HEXKILN_IMPORT int qurt_mem_cache_clean(uintptr_t address, size_t bytes, int operation, int cache);
