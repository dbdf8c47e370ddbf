// The segments of a UNIPEN file, in the file's order, each with its points. A segment may stand before or after its
// strokes, so the latest strokes and the waiting segments are kept in rings of a fixed size.
#ifndef LEVADA_IMAGES_UNIPEN_FILE_H
#define LEVADA_IMAGES_UNIPEN_FILE_H

#include "workloads/convert/images/lines.h"

enum { UNIPEN_MOST_LABEL = 4095, UNIPEN_MOST_POINTS = 1 << 17 };

typedef struct pen_point {
  double x, y;
} pen_point;

// Lasts until the next is asked for.
typedef struct pen_segment {
  const char *label; // Null at the end of the file.
  size_t count;
  const pen_point *points; // Only those with the pen down.
  const bool *joined;      // Whether a line leads to each point from the one before.
} pen_segment;

typedef struct unipen_file unipen_file;

// `in` must outlive the result. What is left out is reported for `actor`.
levada_status unipen_file_open(input *in, levada_actor *actor, unipen_file **out_file, levada_error *error);
void unipen_file_close(unipen_file *self);
levada_status unipen_file_next(unipen_file *self, pen_segment *out_segment, levada_error *error);

#endif
