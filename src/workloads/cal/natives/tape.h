// A file that natives read in small pieces, and more than once. A pipe is first copied to a nameless file.
#ifndef LEVADA_CAL_TAPE_H
#define LEVADA_CAL_TAPE_H

#include "workloads/flow/flow.h"

enum { TAPE_WINDOW_BYTES = 64 << 10 };

typedef struct tape {
  input *file;
  uint64_t size_bytes, offset; // The owner may move `offset`.
  uint64_t passes;             // These two are the owner's.
  size_t last_read_bytes;
  uint64_t window_offset;
  size_t window_bytes;
  uint8_t window[TAPE_WINDOW_BYTES];
} tape;

// Stopping the flow ends a wait for a pipe.
levada_status tape_open(const char *path, const levada_flow *flow, tape **out_tape, levada_error *error);
void tape_close(tape *self);

static inline uint64_t tape_left(const tape *self) { return self->size_bytes - self->offset; }
static inline const char *tape_name(const tape *self) { return input_name(self->file); }

// These two refuse to pass the end.
levada_status tape_read(tape *self, void *to, size_t size_bytes, levada_error *error);

// Moves over the bytes that equal `data`, and gives their count. If it is short, `*out_other` is the tape's next byte.
levada_status tape_match(tape *self, const uint8_t *data, size_t size_bytes, size_t *out_same, uint8_t *out_other,
                         levada_error *error);

#endif
