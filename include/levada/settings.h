// Settings go by name and are held as text, as a user would type them. A set is not thread-safe.
#ifndef LEVADA_SETTINGS_H
#define LEVADA_SETTINGS_H

#include <levada/status.h>

typedef struct levada_settings levada_settings;

// One row of a table that declares what an actor or environment accepts. A row with a null name ends the table.
typedef struct levada_setting {
  const char *name;
  const char *fallback; // The default; null when there is none.
  const char *help;
} levada_setting;

LEVADA_API levada_status levada_settings_create(levada_settings **out_settings, levada_error *error);
LEVADA_API void levada_settings_destroy(levada_settings *settings);

// Copies both strings. Setting a key again replaces its value.
LEVADA_API levada_status levada_settings_set(levada_settings *settings, const char *key, const char *value,
                                             levada_error *error);

// Null when `key` is not set. A null `settings` is an empty set, here and wherever a set is only read.
LEVADA_API const char *levada_settings_get(const levada_settings *settings, const char *key);

// These refuse a key that is not set, is not a number, or lies outside [least, most]. An integer may be written "5e4".
LEVADA_API levada_status levada_settings_integer(const levada_settings *settings, const char *key, int64_t least,
                                                 int64_t most, int64_t *out_value, levada_error *error);
LEVADA_API levada_status levada_settings_number(const levada_settings *settings, const char *key, double least,
                                                double most, double *out_value, levada_error *error);

#endif
