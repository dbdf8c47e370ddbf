#include "engine/base/tensors.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct levada_tensors {
  tensor *items;
  size_t count;
};

static const struct {
  const char *name;
  size_t bytes;
} dtypes[] = {
    [LEVADA_F32] = {"F32", 4}, [LEVADA_F64] = {"F64", 8}, [LEVADA_I8] = {"I8", 1}, [LEVADA_I16] = {"I16", 2},
    [LEVADA_I32] = {"I32", 4}, [LEVADA_I64] = {"I64", 8}, [LEVADA_U8] = {"U8", 1}, [LEVADA_U16] = {"U16", 2},
    [LEVADA_U32] = {"U32", 4}, [LEVADA_U64] = {"U64", 8},
};

const char *dtype_name(levada_dtype dtype) { return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : NULL; }

bool shape_bytes(const levada_shape *shape, size_t *out_bytes) {
  if (!dtype_name(shape->dtype) || shape->rank > LEVADA_MAX_RANK) return false;
  *out_bytes = dtypes[shape->dtype].bytes;
  for (size_t i = 0; i < shape->rank; i++)
    if (__builtin_mul_overflow(*out_bytes, shape->sizes[i], out_bytes)) return false;
  return true;
}

bool shape_equal(const levada_shape *a, const levada_shape *b) {
  return a->dtype == b->dtype && a->rank == b->rank &&
         memcmp(a->sizes, b->sizes, size_min(a->rank, LEVADA_MAX_RANK) * sizeof *a->sizes) == 0;
}

shape_label shape_describe(const levada_shape *shape) {
  shape_label label;
  const char *name = dtype_name(shape->dtype);
  size_t used = (size_t)snprintf(label.text, sizeof label.text, "%s[", name ? name : "?");
  for (size_t i = 0; i < size_min(shape->rank, LEVADA_MAX_RANK); i++)
    used += (size_t)snprintf(label.text + used, sizeof label.text - used, "%s%zu", i ? ", " : "", shape->sizes[i]);
  snprintf(label.text + used, sizeof label.text - used, "]");
  return label;
}

levada_status levada_tensors_create(levada_tensors **out_tensors, levada_error *error) {
  *out_tensors = calloc(1, sizeof **out_tensors);
  return *out_tensors ? LEVADA_OK : fail_memory(error, "tensors");
}

void levada_tensors_destroy(levada_tensors *tensors) {
  if (!tensors) return;
  for (size_t i = 0; i < tensors->count; i++) {
    free(tensors->items[i].name);
    free(tensors->items[i].data);
  }
  free(tensors->items);
  free(tensors);
}

const tensor *tensors_at(const levada_tensors *tensors, size_t index) {
  return index < tensors->count ? &tensors->items[index] : NULL;
}

const tensor *tensors_find(const levada_tensors *tensors, const char *name) {
  for (size_t i = 0; i < tensors->count; i++)
    if (strcmp(tensors->items[i].name, name) == 0) return &tensors->items[i];
  return NULL;
}

levada_status levada_tensors_add(levada_tensors *tensors, const char *name, const levada_shape *shape, void **out_data,
                                 levada_error *error) {
  *out_data = NULL;
  tensor item = {.shape = *shape};
  if (!shape_bytes(shape, &item.size_bytes))
    return levada_fail(error, LEVADA_INVALID, "tensor '%s' has the impossible shape %s", name,
                       shape_describe(shape).text);
  if (tensors_find(tensors, name)) return levada_fail(error, LEVADA_INVALID, "two tensors are named '%s'", name);
  tensor *items = realloc(tensors->items, (tensors->count + 1) * sizeof *items);
  if (!items) return fail_memory(error, name);
  tensors->items = items;
  item.name = strdup(name);
  item.data = calloc(1, size_max(item.size_bytes, 1));
  if (!item.name || !item.data) {
    free(item.name);
    free(item.data);
    return fail_memory(error, name);
  }
  items[tensors->count++] = item;
  *out_data = item.data;
  return LEVADA_OK;
}

levada_status levada_tensors_get(const levada_tensors *tensors, const char *name, const levada_shape *shape,
                                 const void **out_data, levada_error *error) {
  *out_data = NULL;
  const tensor *item = tensors_find(tensors, name);
  if (!item) return levada_fail(error, LEVADA_INVALID, "there is no tensor named '%s'", name);
  if (!shape_equal(&item->shape, shape))
    return levada_fail(error, LEVADA_INVALID, "tensor '%s' is %s: expected %s", name, shape_describe(&item->shape).text,
                       shape_describe(shape).text);
  *out_data = item->data;
  return LEVADA_OK;
}
