#ifndef LEVADA_BASE_ERROR_H
#define LEVADA_BASE_ERROR_H

#include <levada/status.h>

// Returns from the calling function when `call` fails.
#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    levada_status try_status = (call);                                                                                 \
    if (try_status != LEVADA_OK) return try_status;                                                                    \
  } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// The failure for an allocation of `what` that returned null.
static inline levada_status fail_memory(levada_error *error, const char *what) {
  levada_fail(error, LEVADA_NO_MEMORY, "out of memory for %s", what);
  return LEVADA_NO_MEMORY;
}

#endif
