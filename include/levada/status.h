// Failures. The library never prints, exits or installs a signal handler: it returns a status and a message.
#ifndef LEVADA_STATUS_H
#define LEVADA_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define LEVADA_API extern "C" __attribute__((visibility("default")))
#else
#define LEVADA_API __attribute__((visibility("default")))
#endif

typedef enum levada_status {
  LEVADA_OK,
  LEVADA_INVALID,     // A name, value, graph or file's content was refused.
  LEVADA_NO_MEMORY,   // On the host or on a device.
  LEVADA_IO,          // A file could not be read or written.
  LEVADA_DEVICE,      // A device is missing, or its driver or compiler failed.
  LEVADA_STALLED,     // No actor can fire, yet the job is not done.
  LEVADA_NOT_FINITE,  // A NaN or an infinity appeared.
  LEVADA_INTERRUPTED, // The caller asked to stop.
  LEVADA_FAILED,      // An actor or environment failed for a reason of its own.
} levada_status;

// Every `levada_error *` argument may be null. It is written only on failure.
typedef struct levada_error {
  levada_status status;
  char message[1020];
} levada_error;

// Fills `error` and returns `status`. The arguments may include `error->message`, to add context to it.
LEVADA_API levada_status levada_fail(levada_error *error, levada_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The library's version, as "MAJOR.MINOR.PATCH".
LEVADA_API const char *levada_version(void);

#endif
