#include "workloads/rl/gym/gym.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/rl/gym/value.h"
#include "workloads/rl/gym/workers.h"
#include "workloads/rl/settings/keys.h"

#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 60 };

levada_status rl_gym_create(const char *id, const levada_error *unknown, rl_gym **out_gym, levada_error *error) {
  *out_gym = NULL;
  if (gym_check_text(&(text){.data = (char *)id}, id, NULL) != LEVADA_OK)
    return levada_fail(error, unknown->status, "%s", unknown->message);
  size_t id_bytes = strlen(id) + 1;
  rl_gym *gym = *out_gym = malloc(sizeof *gym + id_bytes);
  if (!gym) return fail_memory(error, "an environment");
  *gym = (rl_gym){.type = rl_workers_type, .unknown = *unknown, .timeout_seconds = TIMEOUT_SECONDS};
  gym->type.name = memcpy(gym + 1, id, id_bytes);
  gym->type.context = gym;
  return LEVADA_OK;
}

void rl_gym_destroy(rl_gym *gym) {
  if (!gym) return;
  text_deinit(&gym->wrappers);
  levada_settings_destroy(gym->spaces);
  free(gym);
}

void rl_gym_attend(rl_gym *gym, const levada_settings *options, const atomic_bool *stop) {
  if (!gym) return;
  gym->stop = stop;
  int64_t threads = 0; // The job refuses a bad one.
  if (levada_settings_integer(options, "threads", 1, INT64_MAX, &threads, NULL) == LEVADA_OK)
    gym->cores = (size_t)threads;
}

rl_gym *rl_gym_of(const levada_env_type *type) { return type->step == rl_workers_type.step ? type->context : NULL; }

const literal *rl_gym_find_entry(const literal *root, const char *name) {
  const char *colon = strrchr(name, ':'), *id = colon ? colon + 1 : name;
  const literal *entry = literal_find(root, name);
  if (!entry) entry = literal_find(root, id);
  bool atari = strncmp(id, "ALE/", 4) == 0 || strstr(id, "NoFrameskip-v");
  return entry || !atari ? entry : literal_find(root, "atari");
}

// A bare word that opens as a Python literal does must be one. Any other is taken whole, spaces and all.
static levada_status append_argument(const char *key, const literal *value, text *out, levada_error *error) {
  literal *parsed = NULL;
  levada_error cause;
  bool opens = strspn(value->word, "[({'\"") > 0 || strncmp(value->word, "dict(", 5) == 0;
  if (opens && !value->quoted && literal_parse(value->word, &parsed, &cause) != LEVADA_OK)
    return levada_fail(error, cause.status, "env.%.80s: %s", key, cause.message);
  gym_append_value(parsed ? parsed : value, out);
  literal_destroy(parsed);
  TRY(gym_check_text(&(text){.data = (char *)key}, "the name of an argument", error));
  return gym_check_text(out, key, error);
}

levada_status rl_gym_set_argument(levada_settings *arguments, const char *key, const literal *value,
                                  levada_error *error) {
  text json = {0};
  levada_status status = append_argument(key, value, &json, error);
  if (status == LEVADA_OK) status = levada_settings_set(arguments, key, json.data, error);
  text_deinit(&json);
  return status;
}

static bool append_wrapper(const literal *item, text *out) {
  if (item->kind == LITERAL_WORD) {
    gym_append_string(item->word, out);
    return true;
  }
  gym_append_value(item, out);
  const literal *arguments = item->kind == LITERAL_MAP ? item->first : NULL;
  return arguments && !arguments->next && (arguments->kind == LITERAL_MAP || literal_is(arguments, "none"));
}

static levada_status set_wrappers(rl_gym *gym, const char *key, const literal *value, levada_error *error) {
  text *out = &gym->wrappers;
  text_deinit(out);
  if (literal_is(value, "none")) return LEVADA_OK;
  bool listed = value->kind == LITERAL_LIST;
  for (const literal *item = listed ? value->first : value; item; item = listed ? item->next : NULL) {
    text_append(out, out->length ? ", " : "[");
    if (!append_wrapper(item, out))
      return rl_keys_refuse(key, value, "expected MODULE.CLASS, a map from one to its arguments, or a list of those",
                            error);
  }
  text_append(out, "]");
  return gym_check_text(out, key, error);
}

levada_status rl_gym_set(rl_gym *gym, const char *key, const literal *value, levada_error *error) {
  bool wrappers = strcmp(key, "env_wrapper") == 0;
  if (!gym && literal_is(value, "none")) return LEVADA_OK;
  if (!gym)
    return rl_keys_refuse(key, value, "this environment is not in Python: name Gymnasium's as gymnasium:ID", error);
  if (wrappers) return set_wrappers(gym, key, value, error);
  gym->timeout_seconds = 0;
  if (literal_is(value, "none") || (text_to_number(value->word, &gym->timeout_seconds) && gym->timeout_seconds > 0))
    return LEVADA_OK;
  return rl_keys_refuse(key, value, "expected seconds above 0, or none", error);
}

levada_status rl_gym_expect_spaces(rl_gym *gym, const literal *spaces, levada_error *error) {
  if (spaces->kind != LITERAL_MAP) return rl_keys_refuse("spaces", spaces, "expected lines of NAME: SPACE", error);
  TRY(levada_settings_create(&gym->spaces, error));
  for (const literal *item = spaces->first; item; item = item->next)
    TRY(levada_settings_set(gym->spaces, item->key, item->word, error));
  return LEVADA_OK;
}

levada_status rl_gym_match_spaces(rl_gym *gym, const levada_settings *found, levada_error *error) {
  if (!gym->spaces) return settings_without(found, (const char *[]){NULL}, &gym->spaces, error);
  const levada_settings *sides[] = {found, gym->spaces};
  const char *name = NULL, *words = NULL;
  for (size_t side = 0; side < COUNT_OF(sides); side++)
    for (size_t i = 0; settings_entry(sides[side], i, &name, &words); i++) {
      const char *now = levada_settings_get(found, name), *then = levada_settings_get(gym->spaces, name);
      if (now && then && strcmp(now, then) == 0) continue;
      return levada_fail(error, LEVADA_INVALID, "%s has other spaces than the run was trained on: %s is %s, and was %s",
                         gym->type.name, name, now ? now : "absent", then ? then : "absent");
    }
  return LEVADA_OK;
}

static void append_map(const char *title, const levada_settings *map, bool of_json, text *out) {
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; settings_entry(map, i, &key, &value); i++) {
    if (i == 0) text_append(out, "%s:\n", title);
    text_append(out, "  ");
    gym_append_string(key, out);
    text_append(out, ": %s", of_json ? value : "");
    if (!of_json) gym_append_string(value, out);
    text_append(out, "\n");
  }
}

void rl_gym_format(const rl_gym *gym, const levada_settings *arguments, text *out) {
  text_append(out, "env_timeout: %s", gym->timeout_seconds > 0 ? "" : "null");
  if (gym->timeout_seconds > 0) rl_keys_append_number(gym->timeout_seconds, out);
  text_append(out, "\n");
  if (gym->wrappers.data) text_append(out, "env_wrapper: %s\n", gym->wrappers.data);
  append_map("env_kwargs", arguments, true, out);
  append_map("spaces", gym->spaces, false, out);
}
