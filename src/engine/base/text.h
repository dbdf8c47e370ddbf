// Growing strings, numbers as text whatever the locale, and spelling suggestions.
#ifndef LEVADA_BASE_TEXT_H
#define LEVADA_BASE_TEXT_H

#include <levada/status.h>

#include <stdarg.h>

// Starts as `{0}`. After a failed allocation `failed` stays set and appending does nothing, so check once at the end.
typedef struct text {
  char *data; // Null-terminated once anything was appended.
  size_t length, capacity;
  bool failed;
} text;

// Formats as printf does in the C locale.
void text_append(text *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_append_list(text *out, const char *format, va_list given) __attribute__((format(printf, 2, 0)));
// Appends UTF-8 as the content of an XML element or attribute. Control characters become spaces.
void text_append_xml(text *out, const char *words);
void text_deinit(text *out);

// True when all of `source` is one finite decimal number.
bool text_to_number(const char *source, double *out_value);

// Starts as `{.word = ...}`. `best` is the closest name offered so far, or null while none is close.
typedef struct text_match {
  const char *word;
  const char *best;
  size_t distance;
} text_match;

void text_match_offer(text_match *match, const char *name);

#endif
