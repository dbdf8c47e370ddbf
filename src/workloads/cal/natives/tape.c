#include "workloads/cal/natives/tape.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdlib.h>
#include <string.h>

static bool is_stopping(const void *flow) { return atomic_load(&((const levada_flow *)flow)->stop); }

levada_status tape_open(const char *path, const levada_flow *flow, tape **out_tape, levada_error *error) {
  *out_tape = NULL;
  tape *self = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, path);
  int descriptor = -1;
  levada_status status = input_open(path, false, &self->file, error);
  if (status == LEVADA_OK) {
    input_watch(self->file, is_stopping, flow);
    status = input_file(self->file, &descriptor, error);
  }
  if (status != LEVADA_OK) {
    tape_close(self);
    return status;
  }
  self->size_bytes = input_size(self->file);
  *out_tape = self;
  return LEVADA_OK;
}

void tape_close(tape *self) {
  if (self) input_close(self->file);
  free(self);
}

// Shows from 1 to `wanted` of the next bytes.
static levada_status show(tape *self, size_t wanted, const uint8_t **out_data, size_t *out_size, levada_error *error) {
  if (self->offset - self->window_offset >= self->window_bytes) {
    size_t size = size_max(size_min(tape_left(self), TAPE_WINDOW_BYTES), 1);
    self->window_bytes = 0;
    TRY(input_read_at(self->file, self->window, size, self->offset, "what the network reads", error));
    self->window_offset = self->offset;
    self->window_bytes = size;
  }
  size_t skipped = self->offset - self->window_offset;
  *out_data = self->window + skipped;
  *out_size = size_min(wanted, self->window_bytes - skipped);
  return LEVADA_OK;
}

levada_status tape_read(tape *self, void *to, size_t size_bytes, levada_error *error) {
  for (size_t done = 0, size = 0; done < size_bytes; done += size, self->offset += size) {
    const uint8_t *shown = NULL;
    TRY(show(self, size_bytes - done, &shown, &size, error));
    memcpy((uint8_t *)to + done, shown, size);
  }
  return LEVADA_OK;
}

levada_status tape_match(tape *self, const uint8_t *data, size_t size_bytes, size_t *out_same, uint8_t *out_other,
                         levada_error *error) {
  *out_same = 0;
  for (size_t size = 0; *out_same < size_bytes; *out_same += size, self->offset += size) {
    const uint8_t *shown = NULL;
    TRY(show(self, size_bytes - *out_same, &shown, &size, error));
    if (memcmp(shown, data + *out_same, size) == 0) continue;
    for (; *shown == data[*out_same]; shown++, self->offset++) ++*out_same;
    *out_other = *shown;
    break;
  }
  return LEVADA_OK;
}
