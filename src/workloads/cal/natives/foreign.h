// A user's C natives, loaded into this process. Not thread-safe.
#ifndef LEVADA_CAL_FOREIGN_H
#define LEVADA_CAL_FOREIGN_H

#include "workloads/cal/natives/world.h"

typedef struct foreign foreign;

// What the command line names. A path may be null, and a count is -1 for no limit.
typedef struct cal_files {
  char *input, *reference, *output, *folder;
  int64_t frames, loops;
} cal_files;

typedef struct foreign_exit {
  bool called;
  bool closed_output; // The same call first closed a file that was open for writing.
  int code;
} foreign_exit;

// `files` must outlast it.
levada_status foreign_create(const char *const *paths, size_t count, const cal_files *files, foreign **out_foreign,
                             levada_error *error);
// Closes the files that the code has left open.
void foreign_destroy(foreign *self);

// Sets `*out_index` to SIZE_MAX if there is no such function.
levada_status foreign_find(foreign *self, const char *name, size_t *out_index, levada_error *error);

// Gives the static variables their first values again.
levada_status foreign_reset(foreign *self, levada_error *error);

foreign_exit foreign_call(foreign *self, size_t index, cal_thunk *thunk, cal_operand *operands);

// Writes out what the code's open files hold.
levada_status foreign_flush(foreign *self, levada_error *error);

#endif
