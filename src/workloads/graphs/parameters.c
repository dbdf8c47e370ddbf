#include "workloads/graphs/parameters.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"

#include <stdio.h>
#include <string.h>

static const literal *first_of(const parameters *self) { return self->declared ? self->declared->first : NULL; }

static levada_status refuse_unknown(const parameters *self, spot at, const char *name, levada_error *error) {
  text_match match = {name};
  text choices = {0};
  for (const literal *entry = first_of(self); entry; entry = entry->next) outline_offer(&match, &choices, entry->key);
  outline_refuse_unknown(self->file, at, "parameter", &match, &choices, error);
  text_deinit(&choices);
  return LEVADA_INVALID;
}

static levada_status check_word(const parameters *self, const literal *value, levada_error *error) {
  if (value->kind == LITERAL_WORD) return LEVADA_OK;
  return outline_refuse(self->file, spot_of(value), error, "expected one value for '%.80s', not a %s: put it in quotes",
                        value->key, value->kind == LITERAL_MAP ? "map" : "list");
}

// The command passes its job's goal on.
static bool is_goal(const char *key, const char *value) {
  return strcmp(key, "goal") == 0 && (strcmp(value, "latency") == 0 || strcmp(value, "throughput") == 0);
}

levada_status parameters_check(const parameters *self, levada_error *error) {
  TRY(outline_check_map(self->file, self->declared, "the parameters", NULL, error));
  for (const literal *entry = first_of(self); entry; entry = entry->next) {
    if (!*entry->key || entry->key[strspn(entry->key, signature_name_letters)])
      return outline_refuse(self->file, spot_of(entry), error,
                            "a parameter is named '%.80s': expected letters, digits and _", entry->key);
    TRY(check_word(self, entry, error));
  }
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; settings_entry(self->given, i, &key, &value); i++)
    if (!literal_find(self->declared, key) && !is_goal(key, value)) return refuse_unknown(self, (spot){0}, key, error);
  return LEVADA_OK;
}

static bool is_null(const literal *value) {
  return !value->quoted && (!*value->word || strcmp(value->word, "~") == 0 || strcmp(value->word, "null") == 0);
}

// reference = "$" name | "${" name "}"
static levada_status take_reference(parameters *self, const literal *value, const char **at, const literal **out_entry,
                                    levada_error *error) {
  bool braced = (*at)[1] == '{';
  const char *start = *at + 1 + braced;
  size_t length = strspn(start, signature_name_letters), index = 0;
  if (!length || (braced && start[length] != '}')) {
    outline_refuse(self->file, spot_of(value), error, "found '%.40s': expected $NAME, ${NAME}, or $$ for a dollar sign",
                   *at);
    return LEVADA_INVALID;
  }
  *at = start + length + braced;
  char name[300];
  snprintf(name, sizeof name, "%.*s", (int)length, start);
  for (*out_entry = first_of(self); *out_entry && strcmp((*out_entry)->key, name) != 0; index++)
    *out_entry = (*out_entry)->next;
  if (!*out_entry) return refuse_unknown(self, spot_of(value), name, error);
  self->used[index] = true;
  return LEVADA_OK;
}

static levada_status substitute(parameters *self, const literal *value, text *out, bool *out_open,
                                bool *out_starts_given, levada_error *error) {
  for (const char *at = value->word; *at;) {
    if (*at != '$' || at[1] == '$') {
      size_t length = *at == '$' ? 1 : strcspn(at, "$");
      text_append(out, "%.*s", (int)length, at);
      at += length + (*at == '$');
      continue;
    }
    const literal *entry = NULL;
    TRY(take_reference(self, value, &at, &entry, error));
    const char *given = levada_settings_get(self->given, entry->key);
    bool open = !given && is_null(entry);
    if (open && !self->lenient)
      return outline_refuse(self->file, spot_of(entry), error, "the parameter '%s' has no default: add --set %s=VALUE",
                            entry->key, entry->key);
    *out_open |= open;
    *out_starts_given |= given && *given && !out->length;
    text_append(out, "%s%s", open ? "$" : "", open ? entry->key : given ? given : entry->word);
    if (out->length > 1 << 16)
      return outline_refuse(self->file, spot_of(value), error, "'%.80s' is over 64 KiB with its parameters",
                            value->key);
  }
  return LEVADA_OK;
}

levada_status parameters_expand(parameters *self, const literal *value, bool is_path, text *out, bool *out_open,
                                levada_error *error) {
  TRY(check_word(self, value, error));
  if (!*value->word && !value->quoted)
    return outline_refuse(self->file, spot_of(value), error, "'%.80s' has no value", value->key);
  text words = {0};
  bool starts_given = *out_open = false;
  levada_status status = substitute(self, value, &words, out_open, &starts_given, error);
  const char *result = words.length ? words.data : "", *file = self->file->path, *slash = strrchr(file, '/');
  bool beside = is_path && slash && !starts_given && *result && *result != '/' && strcmp(result, "-") != 0;
  text_append(out, "%.*s%s", beside ? (int)(slash + 1 - file) : 0, file, result);
  if (status == LEVADA_OK && (words.failed || out->failed)) status = fail_memory(error, file);
  text_deinit(&words);
  return status;
}

levada_status parameters_check_used(const parameters *self, levada_error *error) {
  size_t index = 0;
  for (const literal *entry = first_of(self); entry; entry = entry->next)
    if (!self->used[index++])
      return outline_refuse(self->file, spot_of(entry), error,
                            "nothing uses the parameter '%s': write $%s, or remove it", entry->key, entry->key);
  return LEVADA_OK;
}
