// The actor types, environments and algorithms that jobs can name. Adding is not thread-safe; reading is.
#ifndef LEVADA_CATALOGUE_H
#define LEVADA_CATALOGUE_H

#include <levada/actor.h>

typedef struct levada_catalogue levada_catalogue;

// Starts with all that is built in. Destroy it after everything that uses one of its entries.
LEVADA_API levada_status levada_catalogue_create(levada_catalogue **out_catalogue, levada_error *error);
LEVADA_API void levada_catalogue_destroy(levada_catalogue *catalogue);

// `type` must outlive the catalogue. A name that is taken is refused, but for those of docs/science.md: `type` then
// takes the place of the built-in actor.
LEVADA_API levada_status levada_catalogue_add_actor(levada_catalogue *catalogue, const levada_actor_type *type,
                                                    levada_error *error);

// Actor type number `index`, in the order of adding; null past the last.
LEVADA_API const levada_actor_type *levada_catalogue_actor(const levada_catalogue *catalogue, size_t index);

// Refuses an unknown name, with the nearest known one.
LEVADA_API levada_status levada_catalogue_find_actor(const levada_catalogue *catalogue, const char *name,
                                                     const levada_actor_type **out_type, levada_error *error);

// Opens the shared object at `path` and calls its levada_module_register. A module that fails adds nothing, and
// loading one twice is the same as loading it once.
LEVADA_API levada_status levada_catalogue_load(levada_catalogue *catalogue, const char *path, levada_error *error);

// A module defines this function, and adds its actor types, environments and algorithms in it.
LEVADA_API levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error);

#endif
