// Bytes that are appended now and read back later. They stay in memory up to a limit, and go to a scratch file beyond.
#ifndef LEVADA_GENOME_SPOOL_H
#define LEVADA_GENOME_SPOOL_H

#include "engine/base/error.h"
#include "workloads/flow/output.h"

#include <string.h>

// Starts as `{beside, limit_bytes}`.
typedef struct spool {
  const output *beside;
  size_t limit_bytes;
  output *file;
  uint8_t *data; // The bytes [start, start + used).
  uint64_t start;
  size_t used, capacity;
  uint64_t cursor; // Of reading.
} spool;

void spool_deinit(spool *self);

// The next five are for the time before the first rewind.

static inline uint64_t spool_size(const spool *self) { return self->start + self->used; }

// Makes room for so many bytes at `data + used`. Those who fill it add to `used`.
levada_status spool_reserve(spool *self, size_t size_bytes, levada_error *error);

static inline levada_status spool_append(spool *self, const void *data, size_t size_bytes, levada_error *error) {
  if (size_bytes > self->capacity - self->used) TRY(spool_reserve(self, size_bytes, error));
  memcpy(self->data + self->used, data, size_bytes);
  self->used += size_bytes;
  return LEVADA_OK;
}

// The range must lie within what one call appended.
levada_status spool_read_at(spool *self, void *to, size_t size_bytes, uint64_t offset, levada_error *error);
levada_status spool_write_at(spool *self, const void *data, size_t size_bytes, uint64_t offset, levada_error *error);

// Ends appending, and starts reading from the first byte.
levada_status spool_rewind(spool *self, levada_error *error);

// These take the next bytes, which must exist.
levada_status spool_read(spool *self, void *to, size_t size_bytes, levada_error *error);
levada_status spool_copy(spool *self, output *to, uint64_t size_bytes, levada_error *error);
static inline void spool_skip(spool *self, uint64_t size_bytes) { self->cursor += size_bytes; }

#endif
