/* QuRT's threads and their synchronisation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "hexkiln/dsp/linkage.h"

#define QURT_EOK 0
#define QURT_ENOTHREAD 30 /* from a join: the thread has already exited */

/* Of the threads that serve calls. A lower number is a higher priority. */
#define QURT_RPC_PRIORITY 192

typedef uint32_t qurt_thread_t;

/* The SDK fills this with inline functions. One public header gives the layout; nothing else
 * confirms it. */
typedef struct {
  char name[16];
  uint8_t tcb_partition;
  uint8_t id;
  uint16_t priority;
  uint8_t flags;
  uint8_t bus_priority;
  uint16_t time_test_id;
  uint32_t stack_bytes;
  void* stack;
  uint16_t detach_state;
  uint8_t spare[30]; /* in case a firmware's structure is longer */
} qurt_thread_attr_t;

HEXKILN_STATIC_ASSERT(offsetof(qurt_thread_attr_t, priority) == 18);
HEXKILN_STATIC_ASSERT(offsetof(qurt_thread_attr_t, time_test_id) == 22);
HEXKILN_STATIC_ASSERT(offsetof(qurt_thread_attr_t, stack) == 28);
HEXKILN_STATIC_ASSERT(offsetof(qurt_thread_attr_t, detach_state) == 32);

/* `stack` is the lowest address, aligned to 8, and must outlive the thread. */
static inline void hexkiln_thread_attr_init(qurt_thread_attr_t* attr, const char* name, void* stack,
                                            uint32_t stack_bytes, int priority) {
  __builtin_memset(attr, 0, sizeof *attr);
  for (size_t i = 0; i + 1 < sizeof attr->name && name[i] != '\0'; ++i) attr->name[i] = name[i];
  attr->priority = (uint16_t)priority;
  attr->bus_priority = 255;
  attr->time_test_id = 0xFFFE;
  attr->stack_bytes = stack_bytes;
  attr->stack = stack;
}

HEXKILN_IMPORT int qurt_thread_create(qurt_thread_t* thread, qurt_thread_attr_t* attr,
                                      void (*entry)(void*), void* argument);
HEXKILN_IMPORT int qurt_thread_join(qurt_thread_t thread, int* status);
HEXKILN_IMPORT void qurt_thread_exit(int status);
HEXKILN_IMPORT qurt_thread_t qurt_thread_get_id(void);
HEXKILN_IMPORT int qurt_thread_get_priority(qurt_thread_t thread);
HEXKILN_IMPORT int qurt_thread_set_priority(qurt_thread_t thread, uint16_t priority);
HEXKILN_WEAK_IMPORT int qurt_sysenv_get_max_hw_threads(uint32_t* count);

HEXKILN_WEAK_IMPORT int qurt_futex_wait(void* word, int expected);
HEXKILN_WEAK_IMPORT int qurt_futex_wake(void* word, int count);

typedef struct {
  uint64_t opaque[2];
} qurt_mutex_t;

HEXKILN_IMPORT void qurt_mutex_init(qurt_mutex_t* mutex);
HEXKILN_IMPORT void qurt_mutex_lock(qurt_mutex_t* mutex);
HEXKILN_IMPORT void qurt_mutex_unlock(qurt_mutex_t* mutex);
HEXKILN_IMPORT void qurt_mutex_destroy(qurt_mutex_t* mutex);

typedef struct {
  uint64_t opaque[2];
} qurt_sem_t;

HEXKILN_WEAK_IMPORT void qurt_sem_init_val(qurt_sem_t* semaphore, uint16_t count);
HEXKILN_WEAK_IMPORT int qurt_sem_add(qurt_sem_t* semaphore, uint32_t count);
HEXKILN_WEAK_IMPORT int qurt_sem_down(qurt_sem_t* semaphore);
HEXKILN_WEAK_IMPORT void qurt_sem_destroy(qurt_sem_t* semaphore);

/* No public source gives the size of the next two, so they have room to spare. */
typedef struct {
  uint64_t opaque[8];
} qurt_barrier_t;

HEXKILN_IMPORT int qurt_barrier_init(qurt_barrier_t* barrier, uint32_t threads);
HEXKILN_IMPORT int qurt_barrier_wait(qurt_barrier_t* barrier);
HEXKILN_IMPORT int qurt_barrier_destroy(qurt_barrier_t* barrier);

typedef struct {
  uint64_t opaque[8];
} qurt_signal_t;

#define QURT_SIGNAL_ATTR_WAIT_ANY 0
#define QURT_SIGNAL_ATTR_WAIT_ALL 1

HEXKILN_IMPORT void qurt_signal_init(qurt_signal_t* signal);
HEXKILN_IMPORT uint32_t qurt_signal_wait(qurt_signal_t* signal, uint32_t mask, uint32_t attribute);
HEXKILN_IMPORT uint32_t qurt_anysignal_set(qurt_signal_t* signal, uint32_t mask);
HEXKILN_IMPORT void qurt_signal_destroy(qurt_signal_t* signal);

#define QURT_HVX_MODE_128B 1

HEXKILN_WEAK_IMPORT int qurt_hvx_lock(int mode);
HEXKILN_WEAK_IMPORT int qurt_hvx_unlock(void);
/* Bits 15:8 count the 128-byte contexts. */
HEXKILN_WEAK_IMPORT int qurt_hvx_get_units(void);
