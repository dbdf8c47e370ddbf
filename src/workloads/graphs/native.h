// C text that the system's compiler turns into code of this process. The result is kept in the cache.
#ifndef LEVADA_GRAPHS_NATIVE_H
#define LEVADA_GRAPHS_NATIVE_H

#include <levada/status.h>

// Starts as `{0}`.
typedef struct native_code {
  void *library, *function;
  int file;
} native_code;

// LEVADA_INVALID with the start of the compiler's log if it refuses the text, and LEVADA_DEVICE if there is no
// compiler.
levada_status native_check(const char *source, levada_error *error);

// Also loads the code, and finds the function `name`.
levada_status native_load(native_code *self, const char *source, const char *name, levada_error *error);
void native_unload(native_code *self);

#endif
