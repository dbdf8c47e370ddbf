// Settings as typed values for Python, in JSON that is also YAML and reads back the same.
#ifndef LEVADA_RL_GYM_VALUE_H
#define LEVADA_RL_GYM_VALUE_H

#include "engine/base/literal.h"

void gym_append_string(const char *words, text *out);

// A bare word is a number, a truth value or None if it looks like one. Any other word is a string.
void gym_append_value(const literal *value, text *out);

// Whether `json` is whole and UTF-8. `key` is for the message.
levada_status gym_check_text(const text *json, const char *key, levada_error *error);

#endif
