/* How generated code describes a method to stub.h and skel.h, which do the marshalling.
 *
 * A call carries an input block and an output block of packed values and lengths, each left out if
 * empty, and then a buffer for each sequence or string. A sequence whose elements hold sequences or
 * strings carries a table of its elements' blocks each way, and then their buffers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "hexkiln/fastrpc/remote.h"

/* A DSP build has no C headers. */
#if __STDC_HOSTED__
#include <stdlib.h>
#else
#include "hexkiln/dsp/libc.h"
#endif

#define HKRPC_MAX_BUFFERS 255
#define HKRPC_MAX_HANDLES 15
#define HKRPC_EXTENDED_METHOD 31 /* from this id on, the id itself leads the input block */

#define HKRPC_COPY __builtin_memcpy
#define HKRPC_TRY(call)                                   \
  do {                                                    \
    const int hkrpc_result = (call);                      \
    if (hkrpc_result != AEE_SUCCESS) return hkrpc_result; \
  } while (0)
#define HKRPC_REQUIRE(condition) HKRPC_TRY((condition) ? AEE_SUCCESS : AEE_EBADPARM)

enum { HKRPC_VALUE, HKRPC_SEQUENCE, HKRPC_STRING, HKRPC_NESTED, HKRPC_DMA };
enum { HKRPC_IN = 1, HKRPC_OUT = 2, HKRPC_INOUT = 3 };

struct hkrpc_layout;

typedef struct {
  uint8_t kind;
  uint8_t mode;
  uint32_t size;      /* of a value, or of one element, in C */
  uint32_t native_at; /* in the C structure; a length is the int after its pointer */
  uint32_t in_at;     /* in the input block */
  uint32_t out_at;    /* in the output block */
  const struct hkrpc_layout* element;
} hkrpc_field;

/* A method's parameters, or one element of a nested sequence. */
typedef struct hkrpc_layout {
  uint32_t in_bytes;
  uint32_t out_bytes;
  uint32_t field_count;
  const hkrpc_field* fields;
} hkrpc_layout;

/* C structures of one layout, and the blocks in which their results travel. */
typedef struct hkrpc_rows {
  struct hkrpc_rows* next;
  const hkrpc_layout* layout;
  char* native;
  char* out;
  uint32_t count;
  uint32_t stride;
} hkrpc_rows;

/* Adds rows to the list after `first`, with `bytes` of zeroed memory, which is returned. */
static inline char* hkrpc_add_rows(hkrpc_rows* first, const hkrpc_field* field, uint32_t count,
                                   size_t bytes) {
  hkrpc_rows* rows = (hkrpc_rows*)malloc(sizeof *rows + bytes);
  if (!rows) return NULL;
  *rows = (hkrpc_rows){first->next, field->element, NULL, NULL, count, field->size};
  first->next = rows;
  return (char*)__builtin_memset(rows + 1, 0, bytes);
}
_Static_assert(sizeof(hkrpc_rows) % 8 == 0, "what follows the rows holds 64-bit values");

static inline void hkrpc_free_rows(hkrpc_rows* first) {
  for (hkrpc_rows* rows; (rows = first->next) != NULL; free(rows)) first->next = rows->next;
}

static inline int hkrpc_is_terminator(const char* text, uint32_t index, uint32_t character_bytes) {
  const char* character = text + (size_t)index * character_bytes;
  return character[0] == 0 && character[character_bytes - 1] == 0;
}
