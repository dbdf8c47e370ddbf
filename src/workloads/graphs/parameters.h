// A graph file's parameters, and the values that name them. A parameter's own text is never looked into.
#ifndef LEVADA_GRAPHS_PARAMETERS_H
#define LEVADA_GRAPHS_PARAMETERS_H

#include "workloads/graphs/outline.h"

typedef struct parameters {
  const outline *file;
  const literal *declared; // May be null.
  const levada_settings *given;
  bool lenient; // A parameter that has no value is not refused.
  bool used[LITERAL_MAX_ITEMS];
} parameters;

// Refuses a bad declaration, and a given parameter that is not declared.
levada_status parameters_check(const parameters *self, levada_error *error);

// Appends `value` with its parameters put in. A relative path is made to start from the file's folder, unless it starts
// with a parameter that was given. One that has no value stays as it is written, and sets `*out_open`.
levada_status parameters_expand(parameters *self, const literal *value, bool is_path, text *out, bool *out_open,
                                levada_error *error);

// Refuses a parameter that no value named, since setting it would do nothing.
levada_status parameters_check_used(const parameters *self, levada_error *error);

#endif
