#ifndef LEVADA_BASE_TENSORS_H
#define LEVADA_BASE_TENSORS_H

#include <levada/tensors.h>

typedef struct tensor {
  char *name;
  levada_shape shape;
  size_t size_bytes;
  void *data;
} tensor;

// Tensor `index`, in the order of adding; null past the last. The pointer lasts until the next is added.
const tensor *tensors_at(const levada_tensors *tensors, size_t index);
const tensor *tensors_find(const levada_tensors *tensors, const char *name);

// The dtype as safetensors spells it ("F32"); null for a value outside the enum.
const char *dtype_name(levada_dtype dtype);

// False when the dtype or rank is out of range, or the size overflows.
bool shape_bytes(const levada_shape *shape, size_t *out_bytes);
bool shape_equal(const levada_shape *a, const levada_shape *b);

// A note is text that a safetensors file keeps in its metadata, under a key that starts with "levada_". In a collection
// it is a tensor of bytes named TENSORS_NOTE and then the key, so it goes wherever the others go.
#define TENSORS_NOTE "__metadata__."
levada_status tensors_add_note(levada_tensors *tensors, const char *key, const char *words, levada_error *error);

// "F32[64, 4]", for messages.
typedef struct shape_label {
  char text[200];
} shape_label;
shape_label shape_describe(const levada_shape *shape);

#endif
