/* Memory that the host can share with the DSP; as github.com/qualcomm/fastrpc, inc/rpcmem.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RPCMEM_HEAP_ID_SYSTEM 25
#define RPCMEM_FLAG_UNCACHED 0
#define RPCMEM_FLAG_CACHED 1
#define RPCMEM_DEFAULT_FLAGS RPCMEM_FLAG_CACHED

void rpcmem_init(void);
void rpcmem_deinit(void);
void* rpcmem_alloc(int heap, uint32_t flags, int size);
void* rpcmem_alloc2(int heap, uint32_t flags, size_t size); /* older libraries lack it */
void rpcmem_free(void* buffer);
int rpcmem_to_fd(void* buffer);

#ifdef __cplusplus
}
#endif
