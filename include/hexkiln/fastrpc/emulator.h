/* What Hexkiln's emulated libcdsprpc.so exports beyond FastRPC. A device's library has none of it,
 * so look these up at run time. A program that ignores them gets an emulated SM8550. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The part number of each SoC that can be emulated; null past the last. */
const char* hexkiln_emulator_soc(int index);

/* Reserves a session on a DSP of its own. `options` is "key=value,key=value", or empty.
 * As with FASTRPC_RESERVE_NEW_SESSION, `session` then goes into URIs ("&_dom=cdsp&_session=N") and
 * `domain` into controls, capability queries and mappings. Any number of these can exist. */
int hexkiln_emulator_create_session(const char* soc, const char* options, int* session,
                                    int* domain);
void hexkiln_emulator_destroy_session(int domain);

/* Why this thread's last call into the library failed: the fault with its address and rule, the
 * loader's complaint, the bad option. Empty if there is nothing to add to the code. The text is
 * valid until this thread's next call. */
const char* hexkiln_emulator_last_error(void);

/* The session's modelled clock: DSP time, call latency and cache maintenance. It never goes back.
 */
double hexkiln_emulator_now_us(int domain);

/* The flags of Linux's DMA_BUF_IOCTL_SYNC. */
#define HEXKILN_SYNC_READ 1
#define HEXKILN_SYNC_WRITE 2
#define HEXKILN_SYNC_START 0
#define HEXKILN_SYNC_END 4

/* Stands for DMA_BUF_IOCTL_SYNC, since an emulated buffer is no dma-buf. START makes the DSP's
 * writes visible to the CPU; END with WRITE makes the CPU's visible to the DSP. Both cover the
 * whole buffer and are charged to the clock of `domain`. */
int hexkiln_emulator_sync_buffer(int domain, int fd, uint64_t flags);

#ifdef __cplusplus
}
#endif
