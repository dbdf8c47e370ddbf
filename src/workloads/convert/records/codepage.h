// EBCDIC's code pages.
#ifndef LEVADA_CONVERT_CODEPAGE_H
#define LEVADA_CONVERT_CODEPAGE_H

#include <levada/settings.h>

enum { CODEPAGE_NL = 0x15, CODEPAGE_LF = 0x25, CODEPAGE_SPACE = 0x40 };

#define CODEPAGE_NEWLINE_SETTING                                                                                       \
  { "newline", "standard", "Which byte is LF: standard is 0x25, as in iconv, and zos is 0x15" }

// The byte that the setting `newline` makes LF.
levada_status codepage_newline(const levada_settings *settings, uint8_t *out_byte, levada_error *error);

// Each byte's code point, by the settings `codepage` and `newline`.
levada_status codepage_points(const levada_settings *settings, uint16_t out_points[static 256], levada_error *error);

// Page 037 is a permutation of Latin-1.
uint8_t codepage_037_byte(uint8_t point);
uint8_t codepage_037_point(uint8_t byte);

#endif
