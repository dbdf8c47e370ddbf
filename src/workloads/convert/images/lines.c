#include "workloads/convert/images/lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { READ_BYTES = 64 << 10, ROOM = INPUT_MOST_PEEK };

levada_status line_source_init(line_source *self, input *in, levada_error *error) {
  *self = (line_source){in, malloc(ROOM)};
  return self->buffer ? input_begin_text(in, error) : fail_memory(error, input_name(in));
}

void line_source_deinit(line_source *self) { free(self->buffer); }

levada_status line_source_fill(line_source *self, levada_error *error) {
  size_t size = 0;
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
