// The words of UNIPEN's statements. Each `take` moves `rest` past what it read.
#ifndef LEVADA_IMAGES_UNIPEN_SYNTAX_H
#define LEVADA_IMAGES_UNIPEN_SYNTAX_H

#include "workloads/convert/images/unipen_file.h"

enum { UNIPEN_MOST_COLUMNS = 16 };

// What .COORD declares: how many numbers a point has, and which are X and Y.
typedef struct pen_columns {
  size_t count, x, y;
} pen_columns;

// From a point of one stroke to a point of another, both included. The last point is UINT64_MAX for a stroke's end.
typedef struct pen_range {
  uint64_t first_stroke, first_point, last_stroke, last_point;
} pen_range;

// Whether the line starts a statement.
static inline bool unipen_is_keyword(line text) {
  return line_length(text) > 1 && text.start[0] == '.' && !line_is_digit(text.start[1]);
}

// Empty at the end.
line unipen_take_word(line *rest);
// In any case.
bool unipen_word_is(line word, const char *name);

bool unipen_read_columns(line text, pen_columns *out_columns);
bool unipen_read_point(line text, const pen_columns *columns, pen_point *out_point);
bool unipen_take_range(line *rest, pen_range *out_range);
// `text` is in quotes, or is taken as it is. `to` has room for UNIPEN_MOST_LABEL bytes and a null byte.
bool unipen_read_label(line text, char *to);

// Reads the usual point, a line of two small whole numbers, and gives the next line. For any other it gives null.
static inline const char *unipen_read_plain_point(const char *at, pen_point *out_point) {
  uint32_t values[2] = {0, 0};
  for (int i = 0; i < 2; i++) {
    while (*at == ' ' || *at == '\t') at++;
    const char *start = at;
    for (; line_is_digit(*at); at++) values[i] = values[i] * 10 + (*at - '0');
    if (at == start || at - start > 9) return NULL;
  }
  at += *at == '\r';
  *out_point = (pen_point){values[0], values[1]};
  return *at == '\n' ? at + 1 : NULL;
}

#endif
