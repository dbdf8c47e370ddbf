// PNG and JPEG, by libpng and libjpeg, which are opened on first use. Safe from several threads.
#ifndef LEVADA_INFER_PICTURES_DECODERS_H
#define LEVADA_INFER_PICTURES_DECODERS_H

#include "workloads/infer/pictures/canvas.h"

#include <stdio.h>

// Each begins the canvas and gives it every row.
levada_status decode_png(FILE *file, canvas *target, levada_error *error);
levada_status decode_jpeg(FILE *file, canvas *target, levada_error *error);

typedef struct jpeg_header {
  size_t width, height, channels;
  int orientation;
} jpeg_header;

typedef struct jpeg_sink {
  const char *path; // For messages.
  void *context;
  levada_status (*begin)(void *context, const jpeg_header *header, levada_error *error);
  void (*take)(void *context, size_t row, uint8_t *pixels); // Null to read only the header.
  bool keeps_grey;                                          // Otherwise there are always three channels.
} jpeg_sink;

levada_status decode_jpeg_rows(FILE *file, const jpeg_sink *target, levada_error *error);

// The orientation in Exif data that starts with its TIFF header; 1 if it has none.
int exif_orientation(const uint8_t *data, size_t size_bytes);

#endif
