#include "engine/base/text.h"

#include "engine/base/sizes.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The host program may have chosen a locale with decimal commas.
static locale_t enter_c_locale(void) {
  locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return c ? uselocale(c) : (locale_t)0;
}

static void leave_c_locale(locale_t previous) {
  if (previous) freelocale(uselocale(previous));
}

static bool reserve(text *out, size_t size) {
  if (size <= out->capacity) return true;
  char *data = realloc(out->data, 2 * size);
  if (!data) return false;
  out->data = data;
  out->capacity = 2 * size;
  return true;
}

void text_append_list(text *out, const char *format, va_list given) {
  if (out->failed) return;
  locale_t previous = enter_c_locale();
  va_list arguments;
  va_copy(arguments, given);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  out->failed = length < 0 || !reserve(out, out->length + (size_t)length + 1);
  if (!out->failed) {
    va_copy(arguments, given);
    vsnprintf(out->data + out->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    out->length += (size_t)length;
  }
  leave_c_locale(previous);
}

void text_append(text *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_append_list(out, format, arguments);
  va_end(arguments);
}

void text_append_xml(text *out, const char *words) {
  for (; *words; words++) {
    if (strchr("<>&\"", *words))
      text_append(out, "&#%d;", *words);
    else
      text_append(out, "%c", (unsigned char)*words < ' ' ? ' ' : *words);
  }
}

void text_deinit(text *out) {
  free(out->data);
  *out = (text){0};
}

bool text_to_number(const char *source, double *out_value) {
  if (source[strspn(source, "0123456789+-.eE")] != '\0') return false;
  locale_t previous = enter_c_locale();
  char *end = NULL;
  *out_value = strtod(source, &end);
  leave_c_locale(previous);
  return end != source && *end == '\0' && isfinite(*out_value);
}

enum { LONGEST_NAME = 127 };

// Levenshtein distance, blind to letter case.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
  size_t row[LONGEST_NAME + 1];
  for (size_t j = 0; j <= b_length; j++) row[j] = j;
  for (size_t i = 1; i <= a_length; i++) {
    size_t diagonal = row[0];
    row[0] = i;
    for (size_t j = 1; j <= b_length; j++) {
      size_t replace = diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
      diagonal = row[j];
      row[j] = size_min(replace, size_min(row[j], row[j - 1]) + 1);
    }
  }
  return row[b_length];
}

void text_match_offer(text_match *match, const char *name) {
  size_t word_length = strlen(match->word), name_length = strlen(name);
  if (word_length > LONGEST_NAME || name_length > LONGEST_NAME) return;
  size_t distance = edit_distance(match->word, word_length, name, name_length);
  bool close = 2 * distance <= size_max(word_length, name_length);
  bool as_long = name_length == word_length; // Wins a tie, as for two swapped letters.
  if (close && (!match->best || distance < match->distance ||
                (distance == match->distance && as_long && strlen(match->best) != word_length))) {
    match->best = name;
    match->distance = distance;
  }
}
