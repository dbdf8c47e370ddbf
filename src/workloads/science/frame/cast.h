// Converting an array's elements to what an application takes, and refusing those that it cannot.
#ifndef LEVADA_SCIENCE_CAST_H
#define LEVADA_SCIENCE_CAST_H

#include "workloads/science/frame/stream.h"

#include <levada/actor.h>

typedef struct array_cast {
  array_form from;
  levada_dtype to;
  bool truth, luma;   // As in a science_task.
  const char *origin; // For messages.
} array_cast;

// The elements that go into one.
static inline size_t cast_group(const array_cast *self) { return self->luma ? 3 : 1; }

// Whether the elements stay as they are.
static inline bool cast_keeps(const array_cast *self) { return self->from.shape.dtype == self->to && !self->luma; }

// Makes `count` elements, of which the first is number `first` of the result. If the cast keeps them, `to` may be
// `from`. `actor` lends its team, and may be null.
levada_status cast_run(const array_cast *self, levada_actor *actor, const void *from, void *to, size_t first,
                       size_t count, levada_error *error);

#endif
