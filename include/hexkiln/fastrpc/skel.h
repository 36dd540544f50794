/* The called side of generated code. It trusts no count or length that it receives. */
#pragma once

#include "hexkiln/fastrpc/layout.h"

#define HKRPC_EXPORT __attribute__((visibility("default")))
#define HKRPC_NOINLINE __attribute__((noinline))

/* What the skel tells a loader that asks which qaic made it: the one whose wire format this is. */
#define HKRPC_QAIC_VERSION 10051

#define HKRPC_OPEN_SCALARS REMOTE_SCALARS_MAKEX(0, 0, 2, 0, 0, 1)
#define HKRPC_CLOSE_SCALARS REMOTE_SCALARS_MAKEX(0, 1, 0, 0, 1, 0)

/* The length that the host registered for a DMA handle. */
HKRPC_EXPORT __attribute__((weak)) int adsp_mmap_fd_getinfo(int fd, uint32_t* length);

static inline int hkrpc_dma_length(int fd, uint32_t* length) {
  return adsp_mmap_fd_getinfo ? adsp_mmap_fd_getinfo(fd, length) : AEE_EUNSUPPORTEDAPI;
}

/* The arguments of one kind that are not yet taken. */
typedef struct {
  const remote_arg* next;
  uint32_t left;
} hkrpc_queue;

typedef struct {
  hkrpc_rows rows;
  hkrpc_queue in, out, in_handles, out_handles;
} hkrpc_request;

static inline const remote_arg* hkrpc_pop(hkrpc_queue* queue) {
  if (queue->left == 0) return NULL;
  --queue->left;
  return queue->next++;
}

/* Takes a buffer that holds at least `count` elements. */
static inline int hkrpc_take(hkrpc_queue* queue, uint32_t count, uint32_t size, char** data) {
  const remote_arg* arg = hkrpc_pop(queue);
  HKRPC_REQUIRE(arg && count <= INT32_MAX && (uint64_t)count * size <= arg->buf.nLen);
  HKRPC_REQUIRE(arg->buf.pv || count == 0);
  *data = (char*)arg->buf.pv;
  return AEE_SUCCESS;
}

static inline int hkrpc_unpack(hkrpc_request* request, const hkrpc_layout* layout, char* native,
                               const char* in);

static inline int hkrpc_unpack_elements(hkrpc_request* request, const hkrpc_field* field,
                                        uint32_t count, char** data) {
  const hkrpc_layout* element = field->element;
  char* in;
  char* out = NULL;
  HKRPC_REQUIRE(count <= HKRPC_MAX_BUFFERS); /* each needs a buffer */
  HKRPC_TRY(hkrpc_take(&request->in, count, element->in_bytes, &in));
  if (element->out_bytes > 0) HKRPC_TRY(hkrpc_take(&request->out, count, element->out_bytes, &out));

  *data = hkrpc_add_rows(&request->rows, field, count, (size_t)count * field->size);
  if (!*data) return AEE_ENOMEMORY;
  request->rows.next->native = *data;
  request->rows.next->out = out;
  for (size_t i = 0; i < count; ++i) {
    HKRPC_TRY(hkrpc_unpack(request, element, *data + i * field->size, in + i * element->in_bytes));
  }
  return AEE_SUCCESS;
}

static inline int hkrpc_unpack_buffer(hkrpc_request* request, const hkrpc_field* field,
                                      char* native, const char* in) {
  char* data;
  uint32_t length;
  HKRPC_COPY(&length, in, sizeof length);
  if (field->kind == HKRPC_NESTED) {
    HKRPC_TRY(hkrpc_unpack_elements(request, field, length, &data));
  } else if (field->mode == HKRPC_OUT) {
    HKRPC_TRY(hkrpc_take(&request->out, length, field->size, &data));
  } else {
    HKRPC_TRY(hkrpc_take(&request->in, length, field->size, &data));
    HKRPC_REQUIRE(field->kind != HKRPC_STRING ||
                  (length > 0 && hkrpc_is_terminator(data, length - 1, field->size)));
  }
  if (field->mode == HKRPC_INOUT) {
    const char* input = data;
    const uint32_t input_length = length;
    HKRPC_COPY(&length, in + sizeof length, sizeof length);
    HKRPC_REQUIRE(input_length <= length);
    HKRPC_TRY(hkrpc_take(&request->out, length, field->size, &data));
    if (input_length > 0 && data != input) {
      __builtin_memmove(data, input, (size_t)input_length * field->size);
    }
  }
  HKRPC_COPY(native, &data, sizeof data);
  HKRPC_COPY(native + sizeof data, &length, sizeof length);
  return AEE_SUCCESS;
}

static inline int hkrpc_unpack(hkrpc_request* request, const hkrpc_layout* layout, char* native,
                               const char* in) {
  for (uint32_t i = 0; i < layout->field_count; ++i) {
    const hkrpc_field* field = &layout->fields[i];
    char* value = native + field->native_at;
    if (field->kind == HKRPC_DMA) {
      const remote_arg* arg =
          hkrpc_pop(field->mode == HKRPC_IN ? &request->in_handles : &request->out_handles);
      HKRPC_REQUIRE(arg);
      HKRPC_COPY(value, &arg->dma, sizeof arg->dma);
    } else if (field->kind != HKRPC_VALUE) {
      HKRPC_TRY(hkrpc_unpack_buffer(request, field, value, in + field->in_at));
    } else if (field->mode & HKRPC_IN) {
      HKRPC_COPY(value, in + field->in_at, field->size);
    }
  }
  return AEE_SUCCESS;
}

/* Fills `parameters`. Call hkrpc_reply afterwards, whatever the result. */
static inline int hkrpc_receive(hkrpc_request* request, const hkrpc_layout* layout,
                                void* parameters, size_t parameter_bytes, uint32_t scalars,
                                const remote_arg* args) {
  __builtin_memset(parameters, 0, parameter_bytes);
  *request = (hkrpc_request){.rows = {NULL, layout, (char*)parameters, NULL, 1, 0}};
  if (REMOTE_SCALARS_LENGTH(scalars) > 0) {
    HKRPC_REQUIRE(args);
    request->in = (hkrpc_queue){args, REMOTE_SCALARS_INBUFS(scalars)};
    request->out = (hkrpc_queue){args += request->in.left, REMOTE_SCALARS_OUTBUFS(scalars)};
    request->in_handles =
        (hkrpc_queue){args += request->out.left, REMOTE_SCALARS_INHANDLES(scalars)};
    request->out_handles =
        (hkrpc_queue){args + request->in_handles.left, REMOTE_SCALARS_OUTHANDLES(scalars)};
  }
  char* in = NULL;
  if (layout->in_bytes > 0) HKRPC_TRY(hkrpc_take(&request->in, 1, layout->in_bytes, &in));
  if (layout->out_bytes > 0) {
    HKRPC_TRY(hkrpc_take(&request->out, 1, layout->out_bytes, &request->rows.out));
  }
  HKRPC_TRY(hkrpc_unpack(request, layout, (char*)parameters, in));
  HKRPC_REQUIRE(request->in.left == 0 && request->out.left == 0 && request->in_handles.left == 0 &&
                request->out_handles.left == 0);
  return AEE_SUCCESS;
}

static inline void hkrpc_pack_results(const hkrpc_layout* layout, const char* native, char* out) {
  for (uint32_t i = 0; i < layout->field_count; ++i) {
    const hkrpc_field* field = &layout->fields[i];
    if (field->kind == HKRPC_VALUE && (field->mode & HKRPC_OUT)) {
      HKRPC_COPY(out + field->out_at, native + field->native_at, field->size);
    }
  }
}

static inline int hkrpc_reply(hkrpc_request* request, int result) {
  for (const hkrpc_rows* rows = &request->rows; rows && result == AEE_SUCCESS; rows = rows->next) {
    for (size_t i = 0; rows->out && i < rows->count; ++i) {
      hkrpc_pack_results(rows->layout, rows->native + i * rows->stride,
                         rows->out + i * rows->layout->out_bytes);
    }
  }
  hkrpc_free_rows(&request->rows);
  return result;
}

/* The id of the method that is called; UINT32_MAX if an extended id is missing or malformed. */
static inline uint32_t hkrpc_method(uint32_t scalars, const remote_arg* args) {
  uint32_t method = REMOTE_SCALARS_METHOD(scalars);
  if (method < HKRPC_EXTENDED_METHOD) return method;
  hkrpc_queue in = {args, args ? REMOTE_SCALARS_INBUFS(scalars) : 0};
  char* block;
  if (hkrpc_take(&in, 1, sizeof method, &block) != AEE_SUCCESS) return UINT32_MAX;
  HKRPC_COPY(&method, block, sizeof method);
  return method >= HKRPC_EXTENDED_METHOD ? method : UINT32_MAX;
}

/* The text after `prefix`, or null if it starts otherwise. */
static inline const char* hkrpc_after(const char* text, const char* prefix) {
  while (*prefix != '\0') {
    if (*text++ != *prefix++) return NULL;
  }
  return text;
}

/* Whether the URI has "&_idlver=a.b.c", no newer than the three numbers of `version`. */
static inline int hkrpc_accepts_version(const char* uri, const uint32_t* version) {
  const char* text = NULL;
  while (*uri != '\0' && !text) text = hkrpc_after(uri++, "&_idlver=");
  int order = 0;
  for (int i = 0; i < 3 && text; ++i) {
    const char* digits = text;
    uint32_t number = 0;
    while (*text >= '0' && *text <= '9' && text - digits < 9) {
      number = number * 10 + (uint32_t)(*text++ - '0');
    }
    if (text == digits) return 0;
    if (order == 0) order = (number > version[i]) - (number < version[i]);
    if (i < 2) text = hkrpc_after(text, ".");
  }
  return text && (*text == '\0' || *text == '&') && order <= 0;
}

/* `version` is null if the interface has none. */
static inline int hkrpc_open(int (*open)(const char*, remote_handle64*), const uint32_t* version,
                             uint32_t scalars, remote_arg* args) {
  static const hkrpc_field field = {HKRPC_STRING, HKRPC_IN, 1, 0, 0, 0, NULL};
  static const hkrpc_layout layout = {sizeof(uint32_t), 0, 1, &field};
  struct {
    const char* text;
    int length;
  } uri;
  hkrpc_request request;
  HKRPC_REQUIRE(scalars == HKRPC_OPEN_SCALARS);
  HKRPC_TRY(hkrpc_receive(&request, &layout, &uri, sizeof uri, REMOTE_SCALARS_MAKE(0, 2, 0), args));
  if (version && !hkrpc_accepts_version(uri.text, version)) return AEE_ESTUBSKELVERMISMATCH;
  remote_handle64 handle = 0;
  HKRPC_TRY(open(uri.text, &handle));
  HKRPC_COPY(&args[2], &handle, sizeof handle);
  return AEE_SUCCESS;
}

static inline int hkrpc_close(int (*close)(remote_handle64), uint32_t scalars,
                              const remote_arg* args) {
  remote_handle64 handle;
  HKRPC_REQUIRE(scalars == HKRPC_CLOSE_SCALARS && args);
  HKRPC_COPY(&handle, args, sizeof handle);
  return close(handle);
}
