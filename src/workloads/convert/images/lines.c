#include "workloads/convert/images/lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { READ_BYTES = 64 << 10, ROOM = INPUT_MOST_PEEK };

levada_status line_source_init(line_source *self, input *in, levada_error *error) {
  *self = (line_source){in, malloc(ROOM)};
  if (!self->buffer) return fail_memory(error, input_name(in));
  TRY(input_begin_text(in, error));
  const uint8_t *start = NULL;
  size_t size = 0;
  TRY(input_peek(in, READ_BYTES, &start, &size, error));
  self->bare_returns = size > 1 && !memchr(start, '\n', size - 1) && memchr(start, '\r', size - 1);
  return LEVADA_OK;
}

void line_source_deinit(line_source *self) { free(self->buffer); }

levada_status line_source_fill(line_source *self, levada_error *error) {
  size_t size = 0;
  if (self->bare_returns) {
    TRY(input_read(self->input, self->buffer, READ_BYTES, &size, error));
    for (size_t i = 0; i < size; i++)
      if (self->buffer[i] == '\r') self->buffer[i] = '\n';
    input_unread(self->input, self->buffer, size);
  }
  TRY(input_lines(self->input, (uint8_t *)self->buffer, READ_BYTES, ROOM, &size, error));
  self->at = self->buffer;
  self->end = self->buffer + size;
  return LEVADA_OK;
}

levada_status line_source_refuse(const line_source *self, uint64_t number, levada_error *error, const char *format,
                                 ...) {
  levada_error reason;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason.message, sizeof reason.message, format, arguments);
  va_end(arguments);
  levada_fail(error, LEVADA_INVALID, "%s, line %" PRIu64 ": %s", input_name(self->input), number, reason.message);
  return LEVADA_INVALID;
}
