#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

levada_status levada_fail(levada_error *error, levada_status status, const char *format, ...) {
  if (!error) return status;
  char message[sizeof error->message]; // The arguments may point into the old message.
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  memcpy(error->message, message, strlen(message) + 1);
  error->status = status;
  return status;
}

const char *levada_version(void) { return LEVADA_VERSION; }
