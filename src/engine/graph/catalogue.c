#include "engine/graph/catalogue.h"

#include "engine/base/error.h"
#include "engine/base/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
  const char *kind, *name;
  const void *item;
  bool yields; // A later entry may take its name, and then hides it.
} entry;

struct levada_catalogue {
  entry *entries;
  size_t count;
  void **modules;
  size_t module_count;
};

static const char actor_kind[] = "actor";

levada_status catalogue_create_empty(levada_catalogue **out_catalogue, levada_error *error) {
  *out_catalogue = calloc(1, sizeof **out_catalogue);
  return *out_catalogue ? LEVADA_OK : fail_memory(error, "the catalogue");
}

void levada_catalogue_destroy(levada_catalogue *catalogue) {
  if (!catalogue) return;
  while (catalogue->module_count > 0) dlclose(catalogue->modules[--catalogue->module_count]);
  free((void *)catalogue->modules);
  free(catalogue->entries);
  free(catalogue);
}

static const entry *lookup(const levada_catalogue *catalogue, const char *kind, const char *name) {
  for (size_t i = catalogue->count; i-- > 0;) {
    const entry *at = &catalogue->entries[i];
    if (strcmp(at->kind, kind) == 0 && strcmp(at->name, name) == 0) return at;
  }
  return NULL;
}

static bool is_listed(const levada_catalogue *catalogue, const entry *at, const char *kind) {
  return strcmp(at->kind, kind) == 0 && (!at->yields || lookup(catalogue, kind, at->name) == at);
}

levada_status catalogue_add(levada_catalogue *catalogue, const char *kind, const char *name, const void *item,
                            levada_error *error) {
  if (!name || !*name) return levada_fail(error, LEVADA_INVALID, "every %s in the catalogue needs a name", kind);
  const entry *taken = lookup(catalogue, kind, name);
  if (taken && !taken->yields)
    return levada_fail(error, LEVADA_INVALID, "the %s name '%.200s' is taken: choose another", kind, name);
  entry *entries = realloc(catalogue->entries, (catalogue->count + 1) * sizeof *entries);
  if (!entries) return fail_memory(error, "the catalogue");
  catalogue->entries = entries;
  entries[catalogue->count++] = (entry){kind, name, item};
  return LEVADA_OK;
}

const void *catalogue_at(const levada_catalogue *catalogue, const char *kind, size_t index) {
  for (size_t i = 0; i < catalogue->count; i++)
    if (is_listed(catalogue, &catalogue->entries[i], kind) && index-- == 0) return catalogue->entries[i].item;
  return NULL;
}

levada_status catalogue_find(const levada_catalogue *catalogue, const char *kind, const char *name,
                             const void **out_item, levada_error *error) {
  const entry *found = lookup(catalogue, kind, name);
  *out_item = found ? found->item : NULL;
  if (found) return LEVADA_OK;
  text_match match = {.word = name};
  text known = {0};
  for (size_t i = 0; i < catalogue->count; i++) {
    if (!is_listed(catalogue, &catalogue->entries[i], kind)) continue;
    text_match_offer(&match, catalogue->entries[i].name);
    text_append(&known, "%s%s", known.length ? ", " : "", catalogue->entries[i].name);
  }
  if (match.best)
    levada_fail(error, LEVADA_INVALID, "unknown %s '%.200s'; did you mean '%s'?", kind, name, match.best);
  else
    levada_fail(error, LEVADA_INVALID, "unknown %s '%.200s'; load the module that has it, or choose from: %s", kind,
                name, known.data ? known.data : "(none)");
  text_deinit(&known);
  return LEVADA_INVALID;
}

levada_status levada_catalogue_add_actor(levada_catalogue *catalogue, const levada_actor_type *type,
                                         levada_error *error) {
  if (!type || type->size != sizeof *type)
    return levada_fail(error, LEVADA_INVALID,
                       "an actor type's size is %zu: set it to sizeof(levada_actor_type), which is %zu in Levada %s",
                       type ? type->size : 0, sizeof *type, levada_version());
  if (!type->ports || !(type->cpu || type->cuda || type->opencl))
    return levada_fail(error, LEVADA_INVALID, "the actor type '%.200s' needs a table of ports and at least one variant",
                       type->name ? type->name : "");
  return catalogue_add(catalogue, actor_kind, type->name, type, error);
}

levada_status catalogue_offer_actor(levada_catalogue *catalogue, const levada_actor_type *type, levada_error *error) {
  TRY(levada_catalogue_add_actor(catalogue, type, error));
  catalogue->entries[catalogue->count - 1].yields = true;
  return LEVADA_OK;
}

const levada_actor_type *levada_catalogue_actor(const levada_catalogue *catalogue, size_t index) {
  return catalogue_at(catalogue, actor_kind, index);
}

levada_status levada_catalogue_find_actor(const levada_catalogue *catalogue, const char *name,
                                          const levada_actor_type **out_type, levada_error *error) {
  const void *item = NULL;
  levada_status status = catalogue_find(catalogue, actor_kind, name, &item, error);
  *out_type = item;
  return status;
}

static levada_status register_module(levada_catalogue *catalogue, void *module, const char *path, levada_error *error) {
  levada_status (*entry_point)(levada_catalogue *, levada_error *) = NULL;
  *(void **)&entry_point = dlsym(module, "levada_module_register");
  if (!entry_point)
    return levada_fail(error, LEVADA_INVALID, "%s is not a Levada module: it must define levada_module_register", path);
  size_t count = catalogue->count;
  levada_error cause = {.message = "levada_module_register failed"};
  levada_status status = entry_point(catalogue, &cause);
  void **modules = NULL;
  if (status == LEVADA_OK)
    modules = (void **)realloc((void *)catalogue->modules, (catalogue->module_count + 1) * sizeof *modules);
  if (!modules) {
    catalogue->count = count;
    return status == LEVADA_OK ? fail_memory(error, path) : levada_fail(error, status, "%s: %s", path, cause.message);
  }
  catalogue->modules = modules;
  modules[catalogue->module_count++] = module;
  return LEVADA_OK;
}

levada_status levada_catalogue_load(levada_catalogue *catalogue, const char *path, levada_error *error) {
  char *located = NULL; // Given a bare name, dlopen would search the system's folders and not the current one.
  if (asprintf(&located, "%s%s", strchr(path, '/') ? "" : "./", path) < 0) return fail_memory(error, path);
  void *module = dlopen(located, RTLD_NOW | RTLD_LOCAL);
  free(located);
  if (!module) return levada_fail(error, LEVADA_IO, "cannot load the module %s: %s", path, dlerror());
  bool loaded = false;
  for (size_t i = 0; i < catalogue->module_count; i++) loaded |= catalogue->modules[i] == module;
  levada_status status = loaded ? LEVADA_OK : register_module(catalogue, module, path, error);
  if (loaded || status != LEVADA_OK) dlclose(module);
  return status;
}
