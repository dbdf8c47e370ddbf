#include "workloads/science/arrays/decimal.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "scaling by a power of ten must keep 11 more bits than a double has");

enum { MOST_POWER = 345, MOST_EXACT_DIGITS = 19, MOST_TEXT_BYTES = 1200, SCALED_DIGITS = 17 };

static long double powers[2 * MOST_POWER + 1];

static void make_powers(void) {
  for (int i = -MOST_POWER; i <= MOST_POWER; i++) {
    char words[16];
    snprintf(words, sizeof words, "1e%d", i);
    powers[MOST_POWER + i] = strtold(words, NULL);
  }
}

static long double ten_to(int exponent) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_powers);
  return powers[MOST_POWER + exponent];
}

static bool is_digit(const char *at, const char *end) { return at < end && *at >= '0' && *at <= '9'; }

// sign = "+" | "-" | the minus sign of Unicode
static bool take_sign(const char **at, const char *end) {
  if (end - *at >= 3 && memcmp(*at, "\xE2\x88\x92", 3) == 0) {
    *at += 3;
    return true;
  }
  return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

// The product is off by under 2^-62 of itself. If both ends of that range round alike, so does the truth.
static bool scale_quickly(uint64_t digits, long exponent, double *out_value) {
  if (labs(exponent) > DBL_MAX_10_EXP - 2 * MOST_EXACT_DIGITS) return false;
  long double product = (long double)digits * ten_to((int)exponent), doubt = product * 0x1p-62L;
  *out_value = (double)(product - doubt);
  return *out_value == (double)(product + doubt);
}

static double scale_slowly(const char *at, const char *end, long exponent) {
  char words[MOST_TEXT_BYTES + 32], *to = words;
  for (; at < end; at++)
    if (is_digit(at, end)) *to++ = *at;
  snprintf(to, 32, "e%ld", exponent);
  return strtod(words, NULL); // With no decimal mark, the locale plays no part.
}

// number = [sign] digits [mark digits] [("e" | "d") [sign] digits]
bool decimal_parse(const char *at, const char *end, double *out_value, const char **out_mark) {
  if (end - at > MOST_TEXT_BYTES) return false;
  bool negative = take_sign(&at, end);
  const char *first = at, *mark = NULL;
  uint64_t digits = 0;
  long significant = 0, exponent = 0;
  for (; at < end; at++) {
    if (is_digit(at, end)) {
      significant += significant || *at != '0';
      digits = 10 * digits + (uint64_t)(*at - '0');
    } else if (!mark && (*at == '.' || *at == ',')) {
      mark = at;
    } else {
      break;
    }
  }
  const char *last = at;
  if (last - first == (mark ? 1 : 0)) return false;
  if (at < end && ((*at | ' ') == 'e' || (*at | ' ') == 'd')) {
    at++;
    bool down = take_sign(&at, end);
    if (!is_digit(at, end)) return false;
    for (; is_digit(at, end); at++) exponent = exponent < INT32_MAX / 10 ? 10 * exponent + (*at - '0') : exponent;
    if (down) exponent = -exponent;
  }
  if (at < end) return false;
  if (mark) exponent -= last - mark - 1;
  if (significant > MOST_EXACT_DIGITS || !scale_quickly(digits, exponent, out_value))
    *out_value = scale_slowly(first, last, exponent);
  if (negative) *out_value = -*out_value;
  *out_mark = mark;
  return true;
}

char *decimal_put_whole(char *to, uint64_t value) {
  char digits[20], *first = digits + sizeof digits;
  do *--first = (char)('0' + value % 10);
  while (value /= 10);
  return mempcpy(to, first, (size_t)(digits + sizeof digits - first));
}

// Scales a positive value to 17 digits or so, finds the whole numbers that surely read back as it, and drops digits
// while one of them still ends in 0.
static uint64_t shorten(double value, bool single, int *out_exponent) {
  int binary = 0, least = single ? FLT_MIN_EXP : DBL_MIN_EXP, bits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
  double fraction = frexp(value, &binary);
  double steps = binary < least ? ldexp(fraction, bits + binary - least) : fraction * (double)(1ULL << bits);
  int exponent = (int)floor((binary - 1) * (M_LN2 / M_LN10)) - (SCALED_DIGITS - 1);
  long double scaled = value * ten_to(-exponent);
  int64_t whole = llrintl(scaled);
  double rest = (double)(scaled - (long double)whole), above = (double)whole / (2 * steps);
  double below = fraction == 0.5 && binary > least ? above / 2 : above;
  // A float may be read as a double first, and so be rounded twice.
  double doubt = (double)whole * (single ? 0x1p-50 : 0x1p-62) + above * 0x1p-48;
  uint64_t low = (uint64_t)(whole - (int64_t)(below - rest - doubt)),
           high = (uint64_t)(whole + (int64_t)(above + rest - doubt));
  uint64_t unit = 1;
  for (; (low + 9999) / 10000 <= high / 10000; unit *= 10000, exponent += 4) low = (low + 9999) / 10000, high /= 10000;
  for (; (low + 9) / 10 <= high / 10; unit *= 10, exponent++) low = (low + 9) / 10, high /= 10;
  uint64_t nearest = ((uint64_t)whole + unit / 2 - (unit > 1 && rest < 0)) / unit;
  *out_exponent = exponent;
  return nearest < low ? low : nearest > high ? high : nearest;
}

char *decimal_put_real(char *to, double value, bool single) {
  enum { MOST_LEADING_ZEROS = 3 };
  if (isnan(value)) return mempcpy(to, "nan", 3);
  if (signbit(value)) *to++ = '-';
  value = fabs(value);
  if (isinf(value)) return mempcpy(to, "inf", 3);
  if (value < (single ? 0x1p24 : 0x1p53) && value == (double)(int64_t)value)
    return decimal_put_whole(to, (uint64_t)value);
  char digits[20];
  int exponent = 0, count = (int)(decimal_put_whole(digits, shorten(value, single, &exponent)) - digits);
  int before = count + exponent; // Digits before the point.
  if (before <= 0 && before >= -MOST_LEADING_ZEROS)
    return mempcpy(mempcpy(to, "0.000", (size_t)(2 - before)), digits, (size_t)count);
  bool plain = before > 0 && exponent <= 0;
  int lead = plain ? before : 1;
  to = mempcpy(to, digits, (size_t)lead);
  if (count > lead) to = mempcpy(mempcpy(to, ".", 1), digits + lead, (size_t)(count - lead));
  if (plain) return to;
  return decimal_put_whole(mempcpy(to, "e-", before > 0 ? 1 : 2), (uint64_t)abs(before - 1));
}
