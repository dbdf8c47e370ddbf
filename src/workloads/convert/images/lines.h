// Text one line at a time, for the formats whose lines mean something only in order.
#ifndef LEVADA_IMAGES_LINES_H
#define LEVADA_IMAGES_LINES_H

#include "engine/base/error.h"
#include "workloads/flow/actors.h"

#include <string.h>

// Has no blank at either end. The byte at `end` can be read, and is a blank or the line's LF.
typedef struct line {
  const char *start, *end;
} line;

// Starts as `{0}`.
typedef struct line_source {
  input *input;
  char *buffer;
  const char *at, *end; // Whole lines that were not given yet.
  bool bare_returns;    // Lines end with CR alone, as on old Macs.
  uint64_t number;      // Of the last one that was.
} line_source;

levada_status line_source_init(line_source *self, input *in, levada_error *error);
void line_source_deinit(line_source *self);

// For line_source_next.
levada_status line_source_fill(line_source *self, levada_error *error);

// Refuses the line of that number.
levada_status line_source_refuse(const line_source *self, uint64_t number, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

static inline bool line_is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
static inline bool line_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline size_t line_length(line text) { return (size_t)(text.end - text.start); }
static inline excerpt line_quote(line text) { return flow_quote(text.start, line_length(text)); }

static inline line line_trim(const char *start, const char *end) {
  while (start < end && line_is_blank(*start)) start++;
  while (start < end && line_is_blank(end[-1])) end--;
  return (line){start, end};
}

// Gives the next line that is not blank, which lasts until the next call. At the end its `start` is null.
static inline levada_status line_source_next(line_source *self, line *out_line, levada_error *error) {
  do {
    if (self->at == self->end) TRY(line_source_fill(self, error));
    *out_line = (line){0};
    if (self->at == self->end) return LEVADA_OK;
    const char *end = memchr(self->at, '\n', self->end - self->at);
    *out_line = line_trim(self->at, end);
    self->at = end + 1;
    self->number++;
  } while (out_line->start == out_line->end);
  return LEVADA_OK;
}

#endif
