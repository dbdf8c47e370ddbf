#include "workloads/convert/images/fits_unit.h"

#include "engine/base/error.h"
#include "engine/device/library.h"
#include "workloads/convert/images/fits_codec.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

cfitsio_api cfitsio;

static levada_error outcome;

static void load(void) {
  static const library_symbol symbols[] = {
#define X(name) {#name, offsetof(cfitsio_api, name)},
      CFITSIO_FUNCTIONS(X)
#undef X
  };
  void *handle = NULL;
  const char *names[] = {"libcfitsio.so.10", "libcfitsio.so.9", NULL};
  if (library_open("CFITSIO", names, symbols, COUNT_OF(symbols), &cfitsio, &handle, &outcome) != LEVADA_OK)
    levada_fail(&outcome, LEVADA_FAILED, "%s; to read FITS, install the package libcfitsio10 (or cfitsio)",
                outcome.message);
}

levada_status cfitsio_load(levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return library_outcome(&outcome, error);
}

levada_status fits_refuse(const fits_unit *unit, levada_error *error, const char *format, ...) {
  char reason[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  levada_fail(error, LEVADA_INVALID, "%s, HDU %d at byte %" PRIu64 ": %s", input_name(unit->input), unit->number,
              unit->header_at, reason);
  return LEVADA_INVALID;
}

levada_status fits_explain(const fits_unit *unit, int code, const char *what, levada_error *error) {
  char meaning[FLEN_STATUS];
  cfitsio.ffgerr(code, meaning);
  cfitsio.ffcmsg();
  return fits_refuse(unit, error, "cannot read %s: %s (CFITSIO status %d)", what, meaning, code);
}

levada_status fits_keyword(const fits_unit *unit, const char *key, int type, void *value, bool *out_found,
                           levada_error *error) {
  union {
    char string[FLEN_VALUE];
    LONGLONG whole;
    double real;
  } found = {{0}};
  int code = 0;
  cfitsio.ffgky(unit->file, type, key, &found, NULL, &code);
  if (out_found) *out_found = code == 0;
  if (code == 0) memcpy(value, &found, type == TSTRING ? sizeof found.string : sizeof found.whole);
  return code == 0 || code == KEY_NO_EXIST || code == VALUE_UNDEFINED ? LEVADA_OK
                                                                      : fits_explain(unit, code, key, error);
}

// CFITSIO reads these as soon as it moves to a unit, and then indexes arrays or divides by them.
static const struct {
  const char *key; // A # stands for any digits.
  long long least, most;
} limits[] = {
    {"NAXIS", 0, FITS_MOST_AXES},        {"NAXIS#", 0, INT64_MAX},  {"TFIELDS", 0, 999},
    {"ZNAXIS", 0, FITS_MOST_TILED_AXES}, {"ZNAXIS#", 0, INT32_MAX}, {"ZTILE#", 1, INT32_MAX},
};

static bool is_key(const char *name, const char *key) {
  size_t stem = strcspn(key, "#");
  if (strncasecmp(name, key, stem) != 0) return false;
  size_t digits = strspn(name + stem, "0123456789");
  return (digits > 0) == (key[stem] == '#') && (name[stem + digits] == ' ' || name[stem + digits] == '=');
}

// What is known so far of Rice's block size, which is a divisor too.
typedef struct screening {
  bool rice, bad_block;
} screening;

static levada_status screen_card(const fits_unit *unit, const char *card, screening *seen, levada_error *error) {
  const char *equals = strchr(card, '=');
  if (!equals) return LEVADA_OK;
  if (strncasecmp(card, "HIERARCH ", 9) == 0) card += 8;
  card += strspn(card, " ");
  char *end = NULL;
  const long long value = strtoll(equals + 1, &end, 10);
  const char *rest = end + strspn(end, " ");
  const bool whole = end > equals + 1 && (*rest == '\0' || *rest == '/');
  for (size_t i = 0; i < COUNT_OF(limits); i++)
    if (is_key(card, limits[i].key) && (!whole || value < limits[i].least || value > limits[i].most))
      return fits_refuse(unit, error, "the card '%s' must have a whole number from %lld to %lld",
                         flow_quote(card, strnlen(card, 30)).text, limits[i].least, limits[i].most);
  const bool block = is_key(card, "ZVAL1");
  seen->rice |= is_key(card, "ZCMPTYPE") && strstr(equals, "RICE");
  seen->bad_block |= block && (!whole || value < 1 || value > FITS_MOST_RICE_BLOCK);
  if (seen->rice && seen->bad_block)
    return fits_refuse(unit, error, "Rice's block size, ZVAL1, must be from 1 to %d", FITS_MOST_RICE_BLOCK);
  return LEVADA_OK;
}

levada_status fits_screen_header(const fits_unit *unit, levada_error *error) {
  screening seen = {0};
  for (uint64_t at = unit->header_at;; at += FITS_BLOCK_BYTES) {
    char block[FITS_BLOCK_BYTES], card[FITS_CARD_BYTES + 1] = "";
    TRY(input_read_at(unit->input, block, sizeof block, at, "a header", error));
    for (size_t i = 0; i < sizeof block; i += FITS_CARD_BYTES) {
      if (memcmp(block + i, "END     ", 8) == 0) return LEVADA_OK;
      memcpy(card, block + i, FITS_CARD_BYTES);
      TRY(screen_card(unit, card, &seen, error));
    }
  }
}
