// Vendor libraries, opened at run time so that a missing one is a status and not a link error. They stay loaded.
#ifndef LEVADA_DEVICE_LIBRARY_H
#define LEVADA_DEVICE_LIBRARY_H

#include <levada/status.h>

// A function, and where its address goes in a table of function pointers.
typedef struct library_symbol {
  const char *name;
  size_t offset_bytes;
} library_symbol;

// Opens the first of the null-terminated `paths` that loads, and fills `table`. `what` names it in a failure.
levada_status library_open(const char *what, const char *const *paths, const library_symbol *symbols, size_t count,
                           void *table, void **out_handle, levada_error *error);

// Whether a failure is, or passes on, that of library_open.
bool library_is_missing(const levada_error *cause);

// Stores the function `name`, or null, in the function pointer at `slot`.
bool library_find(void *handle, const char *name, void *slot);

// Repeats the result of a load that was tried once.
static inline levada_status library_outcome(const levada_error *outcome, levada_error *error) {
  if (outcome->status != LEVADA_OK && error) *error = *outcome;
  return outcome->status;
}

#endif
