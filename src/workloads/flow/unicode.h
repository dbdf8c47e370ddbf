// Byte order marks, UTF-16 and UTF-8.
#ifndef LEVADA_FLOW_UNICODE_H
#define LEVADA_FLOW_UNICODE_H

#include <levada/status.h>

typedef enum unicode_form { UNICODE_UTF8, UNICODE_UTF16_LITTLE, UNICODE_UTF16_BIG } unicode_form;

// Returns the length of the mark, or 0.
size_t unicode_mark(const uint8_t *start, size_t size_bytes, unicode_form *out_form);

// Writes up to 4 bytes of UTF-8, and returns how many.
size_t unicode_encode(uint32_t point, uint8_t *to);

// Turns UTF-16 into UTF-8 while whole characters are left and 4 bytes fit, and returns the bytes written. `*from` moves
// past what was read. It stops early at half of a surrogate pair.
size_t unicode_to_utf8(unicode_form form, const uint8_t **from, const uint8_t *end, uint8_t *to, size_t room);

#endif
