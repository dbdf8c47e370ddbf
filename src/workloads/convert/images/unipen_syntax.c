#include "workloads/convert/images/unipen_syntax.h"

#include <strings.h>

enum { MOST_DIGITS = 18 };

line unipen_take_word(line *rest) {
  line word = {rest->start, rest->start};
  while (word.end < rest->end && !line_is_blank(*word.end)) word.end++;
  *rest = line_trim(word.end, rest->end);
  return word;
}

bool unipen_word_is(line word, const char *name) {
  return line_length(word) == strlen(name) && strncasecmp(word.start, name, strlen(name)) == 0;
}

bool unipen_read_columns(line text, pen_columns *out_columns) {
  pen_columns columns = {0, SIZE_MAX, SIZE_MAX};
  for (; line_length(text) > 0; columns.count++) {
    const line word = unipen_take_word(&text);
    if (unipen_word_is(word, "X")) columns.x = columns.count;
    if (unipen_word_is(word, "Y")) columns.y = columns.count;
  }
  *out_columns = columns;
  return columns.count <= UNIPEN_MOST_COLUMNS && columns.x != SIZE_MAX && columns.y != SIZE_MAX;
}

static bool take(line *rest, char c) {
  if (rest->start == rest->end || *rest->start != c) return false;
  rest->start++;
  return true;
}

static bool take_whole(line *rest, uint64_t *out_value) {
  size_t digits = 0;
  for (*out_value = 0; rest->start < rest->end && line_is_digit(*rest->start); digits++)
    *out_value = *out_value * 10 + (*rest->start++ - '0');
  return digits > 0 && digits <= MOST_DIGITS;
}

// number = [sign], {digit}, [mark, {digit}]
static bool take_number(line *rest, bool decimal_comma, double *out_value) {
  const bool negative = take(rest, '-');
  if (!negative) take(rest, '+');
  double value = 0, divisor = 1;
  size_t digits = 0;
  for (; line_is_digit(*rest->start); digits++) value = value * 10 + (*rest->start++ - '0');
  if (digits > MOST_DIGITS) return false;
  if (take(rest, '.') || (decimal_comma && *rest->start == ',' && line_is_digit(rest->start[1]) && take(rest, ',')))
    for (size_t places = 0; line_is_digit(*rest->start); rest->start++, places++, digits++)
      if (places < MOST_DIGITS) value = value * 10 + (*rest->start - '0'), divisor *= 10;
  *out_value = (negative ? -value : value) / divisor;
  return digits > 0;
}

static bool read_numbers(line text, bool decimal_comma, size_t count, double *out_values) {
  for (size_t i = 0; i < count; i++) {
    if (!take_number(&text, decimal_comma, &out_values[i])) return false;
    const char *end = text.start;
    text = line_trim(text.start, text.end);
    if (take(&text, ',') || take(&text, ';')) text = line_trim(text.start, text.end);
    if (text.start == end && i + 1 < count) return false;
  }
  return text.start == text.end;
}

// A comma is a separator, or else a decimal mark. Only one of the two can give the right count of numbers.
bool unipen_read_point(line text, const pen_columns *columns, pen_point *out_point) {
  double values[UNIPEN_MOST_COLUMNS];
  if (!read_numbers(text, false, columns->count, values) && !read_numbers(text, true, columns->count, values))
    return false;
  *out_point = (pen_point){values[columns->x], values[columns->y]};
  return true;
}

// ranges = range, {",", range}
// range  = stroke, [":", point], ["-", stroke, [":", point]]
bool unipen_take_range(line *rest, pen_range *out_range) {
  pen_range range = {.last_point = UINT64_MAX};
  if (!take_whole(rest, &range.first_stroke)) return false;
  const bool inside = take(rest, ':');
  if (inside && !take_whole(rest, &range.first_point)) return false;
  if (take(rest, '-')) {
    if (!take_whole(rest, &range.last_stroke) || (take(rest, ':') && !take_whole(rest, &range.last_point)))
      return false;
  } else {
    range.last_stroke = range.first_stroke;
    if (inside) range.last_point = range.first_point;
  }
  *out_range = range;
  if (range.last_stroke == range.first_stroke ? range.last_point < range.first_point
                                              : range.last_stroke < range.first_stroke)
    return false;
  return rest->start == rest->end || (take(rest, ',') && rest->start < rest->end);
}

bool unipen_read_label(line text, char *to) {
  const bool quoted = take(&text, '"');
  if (quoted && (text.start == text.end || *--text.end != '"')) return false;
  size_t length = 0;
  while (text.start < text.end) {
    char c = *text.start++;
    if (quoted && c == '\\')
      c = take(&text, 'n') ? '\n' : take(&text, 't') ? '\t' : take(&text, '"') ? '"' : (take(&text, '\\'), '\\');
    if (c == '\0' || length == UNIPEN_MOST_LABEL) return false;
    to[length++] = c;
  }
  to[length] = '\0';
  return true;
}
