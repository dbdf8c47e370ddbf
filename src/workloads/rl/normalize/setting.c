#include "workloads/rl/normalize/setting.h"

#include "engine/base/error.h"
#include "workloads/rl/settings/keys.h"

#include <float.h>
#include <string.h>

typedef struct argument {
  const char *name;
  size_t offset;
  double least, most;
  const char *expected; // Null for a flag.
} argument;

#define FIELD(name) offsetof(rl_normalizing, name)

static const argument arguments[] = {
    {"norm_obs", FIELD(observations)},
    {"norm_reward", FIELD(rewards)},
    {"clip_obs", FIELD(clip_obs), FLT_MIN, FLT_MAX, "expected a positive number, or inf"},
    {"clip_reward", FIELD(clip_reward), FLT_MIN, FLT_MAX, "expected a positive number, or inf"},
    {"gamma", FIELD(gamma), 0, 1, "expected a number from 0 to 1"},
    {"epsilon", FIELD(epsilon), 0, 1e6, "expected a number from 0 to 1e6"},
};

static levada_status read_argument(rl_normalizing *rules, const argument *row, const literal *value,
                                   levada_error *error) {
  void *field = (char *)rules + row->offset;
  if (!row->expected) {
    *(bool *)field = literal_is(value, "true");
    return literal_is(value, "true|false") ? LEVADA_OK
                                           : rl_keys_refuse(row->name, value, "expected true or false", error);
  }
  double *number = field;
  *number = FLT_MAX;
  bool known = literal_is(value, "inf|.inf|np.inf|math.inf") || text_to_number(value->word, number);
  if (known && *number >= row->least && *number <= row->most) return LEVADA_OK;
  return rl_keys_refuse(row->name, value, row->expected, error);
}

static levada_status read_item(rl_normalizing *rules, const literal *map, const literal *item, levada_error *error) {
  if (literal_find(map, item->key) != item)
    return levada_fail(error, LEVADA_INVALID, "%.80s appears twice: remove one", item->key);
  for (size_t i = 0; i < COUNT_OF(arguments); i++)
    if (strcmp(arguments[i].name, item->key) == 0) return read_argument(rules, &arguments[i], item, error);
  return rl_keys_refuse(item->key, item,
                        "Levada has only norm_obs, norm_reward, clip_obs, clip_reward, gamma and epsilon", error);
}

levada_status rl_normalizing_read(rl_normalizing *rules, const literal *value, levada_error *error) {
  *rules = (rl_normalizing){0};
  if (value->kind != LITERAL_MAP && literal_is(value, "false|none")) return LEVADA_OK;
  if (value->kind != LITERAL_MAP && !literal_is(value, "true"))
    return rl_keys_refuse("normalize", value, "expected true, false or dict(norm_obs=..., norm_reward=...)", error);
  *rules = (rl_normalizing){true, true, .clip_obs = 10, .clip_reward = 10, .gamma = -1, .epsilon = 1e-8};
  levada_error cause;
  for (const literal *item = value->first; item; item = item->next)
    if (read_item(rules, value, item, &cause) != LEVADA_OK)
      return levada_fail(error, cause.status, "in normalize, %s", cause.message);
  return LEVADA_OK;
}

void rl_normalizing_format(const rl_normalizing *rules, text *out) {
  if (!rules->observations && !rules->rewards) {
    text_append(out, "false");
    return;
  }
  for (size_t i = 0; i < COUNT_OF(arguments); i++) {
    const void *field = (const char *)rules + arguments[i].offset;
    if (arguments[i].expected && *(const double *)field < 0) continue; // The run's own gamma.
    text_append(out, "%s%s: ", i ? ", " : "{", arguments[i].name);
    if (arguments[i].expected)
      rl_keys_append_number(*(const double *)field, out);
    else
      text_append(out, *(const bool *)field ? "true" : "false");
  }
  text_append(out, "}");
}
