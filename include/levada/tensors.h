// Named tensors in host memory: the device-neutral form of saved state. A collection is not thread-safe.
#ifndef LEVADA_TENSORS_H
#define LEVADA_TENSORS_H

#include <levada/status.h>

#define LEVADA_MAX_RANK 8

typedef enum levada_dtype {
  LEVADA_F32,
  LEVADA_F64,
  LEVADA_I8,
  LEVADA_I16,
  LEVADA_I32,
  LEVADA_I64,
  LEVADA_U8,
  LEVADA_U16,
  LEVADA_U32,
  LEVADA_U64,
} levada_dtype;

// A dense, row-major shape. Rank 0 is one element, so `{LEVADA_I32}` is a single integer.
typedef struct levada_shape {
  levada_dtype dtype;
  size_t rank;
  size_t sizes[LEVADA_MAX_RANK];
} levada_shape;

typedef struct levada_tensors levada_tensors;

LEVADA_API levada_status levada_tensors_create(levada_tensors **out_tensors, levada_error *error);
LEVADA_API void levada_tensors_destroy(levada_tensors *tensors);

// Adds a zeroed tensor for the caller to fill; `*out_data` lives as long as `tensors`. A repeated name is refused.
LEVADA_API levada_status levada_tensors_add(levada_tensors *tensors, const char *name, const levada_shape *shape,
                                            void **out_data, levada_error *error);

// Finds a tensor, and refuses one that is absent or of another shape.
LEVADA_API levada_status levada_tensors_get(const levada_tensors *tensors, const char *name, const levada_shape *shape,
                                            const void **out_data, levada_error *error);

// Safetensors files. Writing is whole or not at all.
LEVADA_API levada_status levada_tensors_write(const levada_tensors *tensors, const char *path, levada_error *error);
LEVADA_API levada_status levada_tensors_read(const char *path, levada_tensors **out_tensors, levada_error *error);

#endif
