#include "workloads/convert/genome/spool.h"

#include "engine/base/sizes.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { LEAST_CAPACITY = 256, MOST_WINDOW_BYTES = 512 << 10, HUGE_PAGE_BYTES = 2 << 20 };

void spool_deinit(spool *self) {
  output_close(self->file);
  free(self->data);
  *self = (spool){0};
}

static levada_status spill(spool *self, levada_error *error) {
  if (!self->file) TRY(output_open_scratch(self->beside, &self->file, error));
  TRY(output_lend(self->file, self->data, self->used, error));
  TRY(output_drain(self->file, error));
  self->start += self->used;
  self->used = 0;
  return LEVADA_OK;
}

// Faults of small pages would cost more than filling them. A large spool takes its whole limit at once, whose pages are
// free until they are written.
static uint8_t *grow(spool *self, size_t *capacity) {
  if (*capacity < HUGE_PAGE_BYTES) return realloc(self->data, *capacity);
  *capacity = round_up(size_max(*capacity, self->limit_bytes), HUGE_PAGE_BYTES);
  uint8_t *data = aligned_alloc(HUGE_PAGE_BYTES, *capacity);
  if (!data) return NULL;
  madvise(data, *capacity, MADV_HUGEPAGE);
  if (self->used) memcpy(data, self->data, self->used);
  free(self->data);
  return data;
}

levada_status spool_reserve(spool *self, size_t size_bytes, levada_error *error) {
  if (size_bytes <= self->capacity - self->used) return LEVADA_OK;
  if (self->used && self->used + size_bytes > self->limit_bytes) TRY(spill(self, error));
  if (size_bytes <= self->capacity - self->used) return LEVADA_OK;
  size_t doubled = size_min(size_max(2 * self->capacity, LEAST_CAPACITY), self->limit_bytes);
  size_t capacity = size_max(self->used + size_bytes, doubled);
  uint8_t *data = grow(self, &capacity);
  if (!data) return fail_memory(error, "the parts of a 2bit file");
  self->data = data;
  self->capacity = capacity;
  return LEVADA_OK;
}

levada_status spool_read_at(spool *self, void *to, size_t size_bytes, uint64_t offset, levada_error *error) {
  if (offset < self->start) return output_read_at(self->file, to, size_bytes, offset, error);
  memcpy(to, self->data + (offset - self->start), size_bytes);
  return LEVADA_OK;
}

levada_status spool_write_at(spool *self, const void *data, size_t size_bytes, uint64_t offset, levada_error *error) {
  if (offset < self->start) return output_write_at(self->file, data, size_bytes, offset, error);
  memcpy(self->data + (offset - self->start), data, size_bytes);
  return LEVADA_OK;
}

levada_status spool_rewind(spool *self, levada_error *error) {
  self->cursor = 0;
  if (!self->file) return LEVADA_OK;
  // From here on the file has everything, and the memory is a window on it.
  if (spool_size(self) > output_offset(self->file)) TRY(spill(self, error));
  self->start = self->used = 0;
  return LEVADA_OK;
}

static size_t window_bytes(const spool *self) { return size_min(self->capacity, MOST_WINDOW_BYTES); }

// Takes at least one of the next `wanted` bytes.
static levada_status take(spool *self, uint64_t wanted, const uint8_t **out_data, size_t *out_size,
                          levada_error *error) {
  if (self->cursor >= self->start + self->used) {
    self->start = self->cursor;
    self->used = size_min(window_bytes(self), output_offset(self->file) - self->cursor);
    TRY(output_read_at(self->file, self->data, self->used, self->start, error));
  }
  *out_data = self->data + (self->cursor - self->start);
  *out_size = size_min(wanted, self->start + self->used - self->cursor);
  self->cursor += *out_size;
  return LEVADA_OK;
}

levada_status spool_read(spool *self, void *to, size_t size_bytes, levada_error *error) {
  const uint8_t *data;
  for (size_t done = 0, size; done < size_bytes; done += size) {
    TRY(take(self, size_bytes - done, &data, &size, error));
    memcpy((uint8_t *)to + done, data, size);
  }
  return LEVADA_OK;
}

levada_status spool_copy(spool *self, output *to, uint64_t size_bytes, levada_error *error) {
  if (self->file && size_bytes >= window_bytes(self)) {
    self->cursor += size_bytes;
    return output_copy(to, self->file, self->cursor - size_bytes, size_bytes, error);
  }
  const uint8_t *data;
  for (size_t size; size_bytes; size_bytes -= size) {
    TRY(take(self, size_bytes, &data, &size, error));
    TRY(output_write(to, data, size, error));
  }
  return LEVADA_OK;
}
