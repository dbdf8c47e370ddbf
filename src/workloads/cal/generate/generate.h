// From typed trees to text that is C, and for a group also a kernel. No name or string of the source appears in it as
// it was written: names are numbers, and strings are octal escapes.
#ifndef LEVADA_CAL_GENERATE_H
#define LEVADA_CAL_GENERATE_H

#include "workloads/cal/classify/fuse.h"

// In `host` and `device`, this stands before each name of file scope, so that several texts can share a file.
#define CAL_PREFIX_MARK '@'

typedef struct cal_site {
  enum { CAL_BAD_INDEX, CAL_ZERO_DIVISOR, CAL_BAD_EXPONENT, CAL_TOO_DEEP } fault;
  cal_place place;
  const char *name; // Of the list.
  size_t member;    // Of a group.
} cal_site;

typedef struct cal_code {
  const char *host;   // It defines `@entry`, a cal_entry.
  const char *device; // Of a group: the kernels `resume` and `slice`.
  cal_site *sites;    // The code counts them from 1.
  size_t site_count;
  const cal_routine **natives;
  size_t native_count;
} cal_code;

// The growing parts of a text. It starts as zeros, outside the arena, and serves any number of calls.
typedef struct cal_draft {
  text types, tables, prototypes, functions;
} cal_draft;

void cal_draft_deinit(cal_draft *draft);

// `wires` has, for each input, the container in which its tokens arrive.
cal_code *cal_generate_actor(cal_compiler *c, cal_draft *draft, cal_entity *actor, const cal_container *wires,
                             bool unchecked);
cal_code *cal_generate_group(cal_compiler *c, cal_draft *draft, const cal_group *group);

#endif
