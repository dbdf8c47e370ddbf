#include "workloads/flow/input.h"

#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/sizes.h"
#include "workloads/flow/output.h"
#include "workloads/flow/source.h"
#include "workloads/flow/unicode.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { AHEAD_BYTES = 4 << 10, BUFFER_BYTES = 3 * INPUT_MOST_PEEK + 2 * AHEAD_BYTES };

// Bytes that were fetched and not yet taken are [start, end) of `data`.
typedef struct held {
  uint8_t *data;
  size_t start, end;
} held;

struct input {
  source source;
  held bytes;
  held wide; // For UTF-16, what is yet to be turned into UTF-8.
  unicode_form form;
  uint64_t offset, wide_offset, read_at_bytes;
  bool ended;
};

static size_t held_size(const held *some) { return some->end - some->start; }

static void held_shift(held *some, size_t start) {
  size_t size = held_size(some);
  memmove(some->data + start, some->data + some->start, size);
  *some = (held){some->data, start, start + size};
}

levada_status input_open(const char *path, bool unpack, input **out_input, levada_error *error) {
  input *self = *out_input = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, path);
  levada_status status = source_init(&self->source, path, unpack, error);
  self->bytes.data = malloc(BUFFER_BYTES);
  if (status == LEVADA_OK && !self->bytes.data) status = fail_memory(error, path);
  if (status == LEVADA_OK) return LEVADA_OK;
  input_close(self);
  *out_input = NULL;
  return status;
}

void input_close(input *self) {
  if (!self) return;
  source_deinit(&self->source);
  free(self->bytes.data);
  free(self->wide.data);
  free(self);
}

void input_watch(input *self, bool (*stopping)(const void *context), const void *context) {
  self->source.stopping = stopping;
  self->source.context = context;
}

bool input_rewind(input *self) {
  if (!self->source.regular) return false;
  source_rewind(&self->source);
  free(self->wide.data);
  *self = (input){self->source, {self->bytes.data}};
  return true;
}

const char *input_name(const input *self) { return self->source.name; }
uint64_t input_offset(const input *self) { return self->offset; }
uint64_t input_likely_size(const input *self) { return self->source.likely_size; }
bool input_is_packed(const input *self) { return self->source.unpacker; }
bool input_is_pipe(const input *self) { return !self->source.regular; }

uint64_t input_size(const input *self) {
  return self->source.regular && !self->source.unpacker && !self->wide.data ? self->source.size : INPUT_UNKNOWN;
}

uint64_t input_progress(const input *self) { return size_max(self->wide_offset, self->offset) + self->read_at_bytes; }

// `wanted` is at least 4.
static levada_status fetch_wide(input *self, uint8_t *to, size_t wanted, size_t *out_size, levada_error *error) {
  held *wide = &self->wide;
  for (size_t size = 1;;) {
    const uint8_t *first = wide->data + wide->start, *next = first;
    *out_size = unicode_to_utf8(self->form, &next, wide->data + wide->end, to, wanted);
    wide->start += (size_t)(next - first);
    self->wide_offset += (size_t)(next - first);
    if (*out_size || (!size && !held_size(wide))) return LEVADA_OK;
    if (!size || held_size(wide) >= 4)
      return levada_fail(error, LEVADA_INVALID, "%s has half of a UTF-16 character at byte %" PRIu64 ": save it again",
                         self->source.name, self->wide_offset);
    held_shift(wide, 0);
    TRY(source_read(&self->source, wide->data + wide->end, INPUT_MOST_PEEK / 16, &size, error));
    wide->end += size;
  }
}

static levada_status fetch(input *self, uint8_t *to, size_t wanted, size_t *out_size, levada_error *error) {
  *out_size = 0;
  if (self->ended) return LEVADA_OK;
  TRY(self->wide.data ? fetch_wide(self, to, wanted, out_size, error)
                      : source_read(&self->source, to, wanted, out_size, error));
  self->ended = !*out_size;
  return LEVADA_OK;
}

levada_status input_peek(input *self, size_t wanted, const uint8_t **out_data, size_t *out_size, levada_error *error) {
  held *bytes = &self->bytes;
  wanted = size_min(wanted, INPUT_MOST_PEEK);
  if (held_size(bytes) < wanted && !self->ended) held_shift(bytes, 0);
  while (held_size(bytes) < wanted && !self->ended) {
    size_t size = 0;
    TRY(fetch(self, bytes->data + bytes->end, size_max(wanted - held_size(bytes), AHEAD_BYTES), &size, error));
    bytes->end += size;
  }
  *out_data = bytes->data + bytes->start;
  *out_size = size_min(held_size(bytes), wanted);
  return LEVADA_OK;
}

levada_status input_read(input *self, void *to, size_t wanted, size_t *out_size, levada_error *error) {
  *out_size = 0;
  for (size_t size = 1; size && *out_size < wanted; *out_size += size, self->offset += size) {
    size_t left = wanted - *out_size;
    if (!held_size(&self->bytes) && left >= AHEAD_BYTES) {
      TRY(fetch(self, (uint8_t *)to + *out_size, left, &size, error));
      continue;
    }
    const uint8_t *data = NULL;
    TRY(input_peek(self, 1, &data, &size, error));
    size = size_min(held_size(&self->bytes), left);
    memcpy((uint8_t *)to + *out_size, data, size);
    self->bytes.start += size;
  }
  return LEVADA_OK;
}

static levada_status refuse_cut(const input *self, uint64_t offset, const char *what, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID, "%s is cut off at byte %" PRIu64 ", in %s", self->source.name, offset,
                     what);
}

levada_status input_exact(input *self, void *to, size_t size_bytes, const char *what, levada_error *error) {
  size_t size = 0;
  TRY(input_read(self, to, size_bytes, &size, error));
  return size == size_bytes ? LEVADA_OK : refuse_cut(self, self->offset, what, error);
}

levada_status input_skip(input *self, uint64_t size_bytes, const char *what, levada_error *error) {
  while (size_bytes) {
    size_t size = held_size(&self->bytes);
    uint64_t total = input_size(self);
    if (!size && total != INPUT_UNKNOWN) {
      if (self->offset > total || size_bytes > total - self->offset) return refuse_cut(self, total, what, error);
      self->source.fetched = self->offset += size_bytes;
      return LEVADA_OK;
    }
    const uint8_t *data = NULL;
    if (!size) TRY(input_peek(self, size_min(size_bytes, INPUT_MOST_PEEK), &data, &size, error));
    if (!size) return refuse_cut(self, self->offset, what, error);
    size = size_min(size, size_bytes);
    self->bytes.start += size;
    self->offset += size;
    size_bytes -= size;
  }
  return LEVADA_OK;
}

void input_unread(input *self, const void *data, size_t size_bytes) {
  if (self->bytes.start < size_bytes) held_shift(&self->bytes, size_bytes);
  self->bytes.start -= size_bytes;
  self->offset -= size_bytes;
  if (size_bytes) memmove(self->bytes.data + self->bytes.start, data, size_bytes);
}

levada_status input_begin_text(input *self, levada_error *error) {
  const uint8_t *data = NULL;
  size_t size = 0;
  if (self->offset || self->wide.data) return LEVADA_OK;
  TRY(input_peek(self, 3, &data, &size, error));
  size = unicode_mark(data, size, &self->form);
  self->bytes.start += size;
  self->offset += size;
  if (self->form == UNICODE_UTF8) return LEVADA_OK;
  uint8_t *fresh = malloc(BUFFER_BYTES);
  if (!fresh) return fail_memory(error, self->source.name);
  self->wide = self->bytes;
  self->bytes = (held){fresh};
  self->wide_offset = size;
  self->ended = false;
  return LEVADA_OK;
}

// Reads on to the end of a line of which `*size` bytes are in `to`.
static levada_status finish_line(input *self, uint8_t *to, size_t room, size_t *size, levada_error *error) {
  size_t most = size_min(room, size_max(INPUT_MOST_PEEK, *size + 1)), shown = 0;
  for (const uint8_t *data = NULL, *end = NULL; !end;) {
    TRY(input_peek(self, AHEAD_BYTES, &data, &shown, error));
    end = memchr(data, '\n', shown);
    size_t taken = end ? (size_t)(end - data) + 1 : shown;
    if (*size + taken + !end > most)
      return levada_fail(error, LEVADA_INVALID,
                         "%s has a line of over %zu bytes, from byte %" PRIu64 ": check its format and its line ends",
                         self->source.name, most - 1, self->offset - *size);
    if (!shown) return LEVADA_OK;
    TRY(input_read(self, to + *size, taken, &taken, error));
    *size += taken;
  }
  return LEVADA_OK;
}

levada_status input_lines(input *self, uint8_t *to, size_t wanted, size_t room, size_t *out_size, levada_error *error) {
  TRY(input_read(self, to, wanted, out_size, error));
  if (*out_size == wanted) {
    const uint8_t *end = memrchr(to, '\n', wanted);
    size_t whole = end ? (size_t)(end - to) + 1 : 0;
    if (wanted - whole > INPUT_MOST_PEEK)
      return levada_fail(error, LEVADA_INVALID,
                         "%s has a line of over %d bytes, from byte %" PRIu64 ": check its format and its line ends",
                         self->source.name, INPUT_MOST_PEEK, self->offset - (wanted - whole));
    if (whole) input_unread(self, to + whole, wanted - whole);
    if (whole) *out_size = whole;
    if (!whole) TRY(finish_line(self, to, room, out_size, error));
  }
  if (*out_size && to[*out_size - 1] != '\n') to[(*out_size)++] = '\n';
  return LEVADA_OK;
}

static levada_status copy_all(input *self, output *copy, levada_error *error) {
  for (size_t size = 1; size;) {
    const uint8_t *data = NULL;
    TRY(input_peek(self, INPUT_MOST_PEEK, &data, &size, error));
    TRY(output_write(copy, data, size, error));
    self->bytes.start += size;
    if (self->source.stopping && self->source.stopping(self->source.context))
      return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
  }
  TRY(output_drain(copy, error));
  int descriptor = fcntl(output_descriptor(copy), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return fail_io(error, "copy", self->source.name, errno);
  source_replace(&self->source, descriptor, output_offset(copy));
  input_rewind(self);
  return LEVADA_OK;
}

levada_status input_file(input *self, int *out_descriptor, levada_error *error) {
  levada_status status = LEVADA_OK;
  if (input_size(self) == INPUT_UNKNOWN || self->source.first) {
    output *copy = NULL;
    TRY(output_open_scratch(NULL, &copy, error));
    status = copy_all(self, copy, error);
    output_close(copy);
  }
  *out_descriptor = self->source.descriptor;
  return status;
}

levada_status input_read_at(input *self, void *to, size_t size_bytes, uint64_t offset, const char *what,
                            levada_error *error) {
  uint64_t total = self->source.size;
  if (offset > total || size_bytes > total - offset) return refuse_cut(self, total, what, error);
  for (size_t done = 0; done < size_bytes;) {
    ssize_t size = pread(self->source.descriptor, (char *)to + done, size_bytes - done, (off_t)(offset + done));
    if (size < 0 && errno != EINTR) return fail_io(error, "read", self->source.name, errno);
    if (size == 0) return refuse_cut(self, offset + done, what, error);
    done += size > 0 ? (size_t)size : 0;
  }
  self->read_at_bytes += size_bytes;
  return LEVADA_OK;
}
