// The list of the science applications.
#ifndef LEVADA_SCIENCE_APPS_H
#define LEVADA_SCIENCE_APPS_H

#include "workloads/science/science.h"

// Null past the last.
const science_app *science_app_at(size_t index);

// Null for a type that is no application.
static inline const science_app *science_app_of(const levada_actor_type *type) {
  return type->describe == science_describe ? (const science_app *)type : NULL;
}

#endif
