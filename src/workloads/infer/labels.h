// The names of a model's classes, one a line.
#ifndef LEVADA_INFER_LABELS_H
#define LEVADA_INFER_LABELS_H

#include <levada/status.h>

typedef struct labels {
  char *text;
  const char **names; // UTF-8.
  size_t count;
} labels;

// Refuses a file that does not name exactly `classes`. Destroy the result also after a failure.
levada_status labels_read(const char *path, size_t classes, labels **out_labels, levada_error *error);
void labels_destroy(void *whole);

#endif
