#include "workloads/graphs/outline.h"

#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

levada_status outline_create(outline **out_outline, levada_error *error) {
  *out_outline = calloc(1, sizeof **out_outline);
  return *out_outline ? LEVADA_OK : fail_memory(error, "a graph");
}

void outline_destroy(void *whole) {
  outline *self = whole;
  if (!self) return;
  for (outline_actor *actor = self->actors; actor && actor < self->actors + self->count; actor++) {
    for (size_t p = 0; p < LEVADA_MAX_PORTS; p++) free(actor->adapters[p]);
    free(actor->lifted);
    kernel_destroy(actor->kernel);
    model_actor_destroy(actor->model);
    cal_actor_destroy(actor->cal);
    levada_settings_destroy(actor->settings);
  }
  free(self->actors);
  literal_destroy(self->root);
  free(self->path);
  free(self);
}

levada_status outline_reserve(outline *self, size_t count, levada_error *error) {
  self->actors = calloc(count, sizeof *self->actors);
  if (!self->actors) return fail_memory(error, "a graph");
  self->count = count;
  for (size_t a = 0; a < count; a++) TRY(levada_settings_create(&self->actors[a].settings, error));
  return LEVADA_OK;
}

levada_status outline_locate(const outline *self, spot at, levada_status status, levada_error *error) {
  if (status == LEVADA_OK || !error || !self->path) return status;
  if (!at.line) return levada_fail(error, status, "%s: %s", self->path, error->message);
  return levada_fail(error, status, "%s:%zu:%zu: %s", self->path, at.line, at.column, error->message);
}

levada_status outline_refuse(const outline *self, spot at, levada_error *error, const char *format, ...) {
  char message[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  outline_locate(self, at, levada_fail(error, LEVADA_INVALID, "%s", message), error);
  return LEVADA_INVALID;
}

void outline_offer(text_match *match, text *choices, const char *name) {
  text_match_offer(match, name);
  text_append(choices, "%s%s", choices->length ? ", " : "", name);
}

levada_status outline_refuse_unknown(const outline *self, spot at, const char *what, const text_match *match,
                                     const text *choices, levada_error *error) {
  if (match->best)
    return outline_refuse(self, at, error, "unknown %s '%.80s'; did you mean '%s'?", what, match->word, match->best);
  if (!choices->length) return outline_refuse(self, at, error, "unknown %s '%.80s': there are none", what, match->word);
  return outline_refuse(self, at, error, "unknown %s '%.80s'; choose from: %s", what, match->word, choices->data);
}

static levada_status check_key(const outline *self, const literal *entry, const char *const *keys,
                               levada_error *error) {
  for (size_t i = 0; keys[i]; i++)
    if (strcmp(keys[i], entry->key) == 0) return LEVADA_OK;
  text_match match = {entry->key};
  text choices = {0};
  for (size_t i = 0; keys[i]; i++) outline_offer(&match, &choices, keys[i]);
  levada_status status = outline_refuse_unknown(self, spot_of(entry), "key", &match, &choices, error);
  text_deinit(&choices);
  return status;
}

levada_status outline_check_map(const outline *self, const literal *value, const char *what, const char *const *keys,
                                levada_error *error) {
  if (!value || (value->kind == LITERAL_WORD && !*value->word)) return LEVADA_OK;
  if (value->kind != LITERAL_MAP)
    return outline_refuse(self, spot_of(value), error, "expected %s as a map of 'name: value', not %s", what,
                          value->kind == LITERAL_LIST ? "a list" : "one value");
  for (const literal *entry = value->first; entry; entry = entry->next) {
    const literal *first = literal_find(value, entry->key);
    if (first != entry)
      return outline_refuse(self, spot_of(entry), error, "the key '%.80s' is also on line %zu: keep one", entry->key,
                            first->line);
    if (keys) TRY(check_key(self, entry, keys, error));
  }
  return LEVADA_OK;
}

size_t outline_port_count(const levada_actor_type *type) {
  size_t count = 0;
  while (count < LEVADA_MAX_PORTS && type->ports[count].name) count++;
  return count;
}
