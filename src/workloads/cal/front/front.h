// From the file of an actor to a typed tree: parse, resolve, specialise, type, and order the actions.
#ifndef LEVADA_CAL_FRONT_H
#define LEVADA_CAL_FRONT_H

#include "workloads/cal/front/syntax.h"

typedef struct cal_argument {
  const char *name;
  cal_value value;
  cal_place place;
} cal_argument;

// The actor of `file` with its parameters bound. Equal arguments give the same tree. An argument that names no
// parameter gets a warning. Null after an error, which for a unit is reported at `wanted_at`.
cal_entity *cal_specialise(cal_compiler *c, cal_file *file, const cal_argument *arguments, size_t argument_count,
                           cal_place wanted_at);

// Reports the faults of an actor or a unit. What depends on a parameter with no default is left to its instances.
void cal_check_file(cal_compiler *c, cal_file *file);

// The package that the file declares, or "". Reports nothing, and needs no roots.
const char *cal_package_of(cal_compiler *c, const cal_file *file);

#endif
