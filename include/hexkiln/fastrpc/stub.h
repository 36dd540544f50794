/* The calling side of generated code: packs parameters and unpacks results. */
#pragma once

#include "hexkiln/fastrpc/layout.h"

typedef int hkrpc_transport(remote_handle64 handle, uint32_t scalars, remote_arg* args);

/* The parts of the argument array fill side by side, and are joined for the call. */
enum { HKRPC_IN_BUFFERS, HKRPC_OUT_BUFFERS, HKRPC_IN_HANDLES, HKRPC_OUT_HANDLES, HKRPC_PARTS };

typedef struct {
  hkrpc_rows rows;
  uint32_t counts[HKRPC_PARTS];
  remote_arg args[3 * HKRPC_MAX_BUFFERS + HKRPC_MAX_HANDLES];
} hkrpc_call;

static inline remote_arg* hkrpc_append(hkrpc_call* call, uint32_t part) {
  return &call->args[part * HKRPC_MAX_BUFFERS + call->counts[part]++];
}

static inline int hkrpc_send(hkrpc_call* call, uint32_t part, char* data, uint32_t count,
                             uint32_t size) {
  HKRPC_REQUIRE((data || count == 0) && (uint64_t)count * size <= UINT32_MAX);
  if (call->counts[part] == HKRPC_MAX_BUFFERS) return AEE_EUNSUPPORTED;
  hkrpc_append(call, part)->buf = (remote_buf){data, (size_t)count * size};
  return AEE_SUCCESS;
}

static inline int hkrpc_pack(hkrpc_call* call, const hkrpc_layout* layout, const char* native,
                             char* in);

static inline int hkrpc_pack_elements(hkrpc_call* call, const hkrpc_field* field, char* data,
                                      uint32_t count) {
  const hkrpc_layout* element = field->element;
  HKRPC_REQUIRE(data || count == 0);
  if (count > HKRPC_MAX_BUFFERS) return AEE_EUNSUPPORTED; /* each needs a buffer */
  const size_t in_bytes = (size_t)count * element->in_bytes;
  char* in =
      hkrpc_add_rows(&call->rows, field, count, in_bytes + (size_t)count * element->out_bytes);
  if (!in) return AEE_ENOMEMORY;
  call->rows.next->native = data;
  call->rows.next->out = in + in_bytes;

  HKRPC_TRY(hkrpc_send(call, HKRPC_IN_BUFFERS, in, count, element->in_bytes));
  if (element->out_bytes > 0) {
    HKRPC_TRY(hkrpc_send(call, HKRPC_OUT_BUFFERS, in + in_bytes, count, element->out_bytes));
  }
  for (size_t i = 0; i < count; ++i) {
    HKRPC_TRY(hkrpc_pack(call, element, data + i * field->size, in + i * element->in_bytes));
  }
  return AEE_SUCCESS;
}

static inline int hkrpc_pack_buffer(hkrpc_call* call, const hkrpc_field* field, const char* native,
                                    char* in) {
  char* data;
  uint32_t capacity = INT32_MAX;
  HKRPC_COPY(&data, native, sizeof data);
  if (field->kind != HKRPC_STRING || field->mode != HKRPC_IN) {
    HKRPC_COPY(&capacity, native + sizeof data, sizeof capacity);
    HKRPC_REQUIRE(capacity <= INT32_MAX);
  }
  if (field->kind == HKRPC_NESTED) {
    HKRPC_COPY(in, &capacity, sizeof capacity);
    return hkrpc_pack_elements(call, field, data, capacity);
  }
  if (field->mode & HKRPC_IN) {
    uint32_t length = capacity;
    if (field->kind == HKRPC_STRING) {
      HKRPC_REQUIRE(data);
      length = 1;
      while (length <= capacity && !hkrpc_is_terminator(data, length - 1, field->size)) ++length;
      HKRPC_REQUIRE(length <= capacity);
    }
    HKRPC_COPY(in, &length, sizeof length);
    in += sizeof length;
    HKRPC_TRY(hkrpc_send(call, HKRPC_IN_BUFFERS, data, length, field->size));
  }
  if (field->mode & HKRPC_OUT) {
    HKRPC_COPY(in, &capacity, sizeof capacity);
    HKRPC_TRY(hkrpc_send(call, HKRPC_OUT_BUFFERS, data, capacity, field->size));
  }
  return AEE_SUCCESS;
}

static inline int hkrpc_pack(hkrpc_call* call, const hkrpc_layout* layout, const char* native,
                             char* in) {
  for (uint32_t i = 0; i < layout->field_count; ++i) {
    const hkrpc_field* field = &layout->fields[i];
    const char* value = native + field->native_at;
    if (field->kind == HKRPC_DMA) {
      const uint32_t part = field->mode == HKRPC_IN ? HKRPC_IN_HANDLES : HKRPC_OUT_HANDLES;
      HKRPC_COPY(&hkrpc_append(call, part)->dma, value, sizeof(remote_dma_handle));
    } else if (field->kind != HKRPC_VALUE) {
      HKRPC_TRY(hkrpc_pack_buffer(call, field, value, in + field->in_at));
    } else if (field->mode & HKRPC_IN) {
      HKRPC_COPY(in + field->in_at, value, field->size);
    }
  }
  return AEE_SUCCESS;
}

static inline void hkrpc_unpack_results(const hkrpc_layout* layout, char* native, const char* out) {
  for (uint32_t i = 0; i < layout->field_count; ++i) {
    const hkrpc_field* field = &layout->fields[i];
    char* value = native + field->native_at;
    if (!(field->mode & HKRPC_OUT)) continue;
    if (field->kind == HKRPC_VALUE) HKRPC_COPY(value, out + field->out_at, field->size);
    if (field->kind == HKRPC_STRING) {
      char* text;
      uint32_t capacity;
      HKRPC_COPY(&text, value, sizeof text);
      HKRPC_COPY(&capacity, value + sizeof text, sizeof capacity);
      if (capacity > 0)
        __builtin_memset(text + (size_t)(capacity - 1) * field->size, 0, field->size);
    }
  }
}

static inline int hkrpc_pack_and_send(hkrpc_call* call, hkrpc_transport* transport,
                                      remote_handle64 handle, uint32_t method, char* in) {
  const hkrpc_layout* layout = call->rows.layout;
  if (method >= HKRPC_EXTENDED_METHOD) {
    HKRPC_COPY(in, &method, sizeof method);
    method = HKRPC_EXTENDED_METHOD;
  }
  if (layout->in_bytes > 0) hkrpc_send(call, HKRPC_IN_BUFFERS, in, 1, layout->in_bytes);
  if (layout->out_bytes > 0) {
    hkrpc_send(call, HKRPC_OUT_BUFFERS, call->rows.out, 1, layout->out_bytes);
  }
  HKRPC_TRY(hkrpc_pack(call, layout, call->rows.native, in));

  const uint32_t* counts = call->counts;
  uint32_t total = 0;
  for (uint32_t part = 0; part < HKRPC_PARTS; ++part) {
    for (uint32_t i = 0; i < counts[part]; ++i) {
      call->args[total++] = call->args[part * HKRPC_MAX_BUFFERS + i];
    }
  }
  return transport(handle,
                   REMOTE_SCALARS_MAKEX(0, method, counts[0], counts[1], counts[2], counts[3]),
                   total > 0 ? call->args : NULL);
}

/* Makes a call. `blocks` is zeroed, with room for both blocks. Results reach `parameters` only if
 * the method succeeds. */
static inline int hkrpc_invoke(hkrpc_transport* transport, remote_handle64 handle, uint32_t method,
                               const hkrpc_layout* layout, void* parameters, uint64_t* blocks) {
  hkrpc_call call;
  char* out = (char*)(blocks + (layout->in_bytes + 7) / 8);
  call.rows = (hkrpc_rows){NULL, layout, (char*)parameters, out, 1, 0};
  __builtin_memset(call.counts, 0, sizeof call.counts);
  const int result = hkrpc_pack_and_send(&call, transport, handle, method, (char*)blocks);
  for (const hkrpc_rows* rows = &call.rows; rows && result == AEE_SUCCESS; rows = rows->next) {
    for (size_t i = 0; i < rows->count; ++i) {
      hkrpc_unpack_results(rows->layout, rows->native + i * rows->stride,
                           rows->out + i * rows->layout->out_bytes);
    }
  }
  hkrpc_free_rows(&call.rows);
  return result;
}

/* An interface without open and close shares one handle, opened by its first call. */
#define HKRPC_NO_HANDLE ((remote_handle)(-1))

static inline int hkrpc_invoke_shared(const char* name, remote_handle* shared, uint32_t scalars,
                                      remote_arg* args) {
  remote_handle handle = __atomic_load_n(shared, __ATOMIC_ACQUIRE);
  if (handle == HKRPC_NO_HANDLE) {
    remote_handle opened;
    HKRPC_TRY(remote_handle_open(name, &opened));
    if (__atomic_compare_exchange_n(shared, &handle, opened, 0, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      handle = opened;
    } else {
      remote_handle_close(opened);
    }
  }
  return remote_handle_invoke(handle, scalars, args);
}
