// The list of the science applications.
#ifndef LEVADA_SCIENCE_APPS_H
#define LEVADA_SCIENCE_APPS_H

#include "workloads/science/science.h"

#include <levada/catalogue.h>

// Null past the last.
const science_app *science_app_at(size_t index);

// Refuses an unknown name, and lists those that there are.
levada_status science_app_find(const char *name, const science_app **out_app, levada_error *error);

// Null for a type that is no application.
static inline const science_app *science_app_of(const levada_actor_type *type) {
  return type->describe == science_describe ? (const science_app *)type : NULL;
}

// Adds them, and the reader and writer of arrays.
levada_status science_add_actors(levada_catalogue *catalogue, levada_error *error);

#endif
