#include "workloads/flow/unicode.h"

#include <string.h>

size_t unicode_mark(const uint8_t *start, size_t size_bytes, unicode_form *out_form) {
  *out_form = UNICODE_UTF8;
  if (size_bytes >= 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0) return 3;
  if (size_bytes >= 2 && memcmp(start, "\xFF\xFE", 2) == 0) *out_form = UNICODE_UTF16_LITTLE;
  if (size_bytes >= 2 && memcmp(start, "\xFE\xFF", 2) == 0) *out_form = UNICODE_UTF16_BIG;
  return *out_form == UNICODE_UTF8 ? 0 : 2;
}

static uint32_t unit_at(unicode_form form, const uint8_t *at) {
  return form == UNICODE_UTF16_BIG ? (uint32_t)at[0] << 8 | at[1] : (uint32_t)at[1] << 8 | at[0];
}

size_t unicode_encode(uint32_t point, uint8_t *to) {
  static const uint8_t leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
  size_t length = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  for (size_t i = length; --i; point >>= 6) to[i] = (uint8_t)(0x80 | (point & 0x3F));
  to[0] = (uint8_t)(leads[length] | point);
  return length;
}

size_t unicode_to_utf8(unicode_form form, const uint8_t **from, const uint8_t *end, uint8_t *to, size_t room) {
  size_t size = 0;
  while (end - *from >= 2 && room - size >= 4) {
    uint32_t point = unit_at(form, *from);
    if ((point & 0xF800) == 0xD800) {
      uint32_t second = end - *from >= 4 ? unit_at(form, *from + 2) : 0;
      if (point >= 0xDC00 || (second & 0xFC00) != 0xDC00) break;
      point = 0x10000 + ((point & 0x3FF) << 10 | (second & 0x3FF));
      *from += 2;
    }
    *from += 2;
    size += unicode_encode(point, to + size);
  }
  return size;
}
