// An array as it passes through a channel: whole in one token, or some rows of its first axis at a time.
#ifndef LEVADA_SCIENCE_STREAM_H
#define LEVADA_SCIENCE_STREAM_H

#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "workloads/science/arrays/array.h"

typedef struct array_stream {
  array_form form;
  size_t step; // As in a science_task.
} array_stream;

static inline size_t array_elements(const array_form *form) { return shape_elements(&form->shape, 0); }
static inline size_t array_rows(const array_form *form) { return form->shape.rank ? form->shape.sizes[0] : 1; }
static inline size_t array_element_bytes(const array_form *form) { return dtype_bytes(form->shape.dtype); }

// The elements of a full token.
static inline size_t array_stream_each(const array_stream *self) {
  return self->step ? self->step * shape_elements(&self->form.shape, 1) : array_elements(&self->form);
}

// An empty array is one token too.
static inline size_t array_stream_tokens(const array_stream *self) {
  return self->step ? size_max(divide_up(array_rows(&self->form), self->step), 1) : 1;
}

// The elements of token `index`.
static inline size_t array_stream_count(const array_stream *self, size_t index) {
  return size_min(array_stream_each(self), array_elements(&self->form) - index * array_stream_each(self));
}

static inline levada_shape array_stream_token(const array_stream *self) {
  return (levada_shape){self->form.shape.dtype, 1, {size_max(array_stream_each(self), 1)}};
}

#endif
