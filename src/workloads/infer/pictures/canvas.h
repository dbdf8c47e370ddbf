// Turns a decoder's rows into a model's input: upright, resized, cropped and scaled. The filter and its rounding are
// those of Pillow's antialiased bilinear resize, which torchvision uses, so a model sees what it saw in training.
#ifndef LEVADA_INFER_PICTURES_CANVAS_H
#define LEVADA_INFER_PICTURES_CANVAS_H

#include <levada/tensors.h>

typedef enum picture_recipe { PICTURE_IMAGENET, PICTURE_UNIT, PICTURE_RAW } picture_recipe;

typedef struct picture_format {
  size_t height, width, channels; // 1 or 3 channels.
  bool planar;
  levada_dtype dtype; // LEVADA_F32 or LEVADA_U8.
  picture_recipe recipe;
} picture_format;

// Output i is the sum of `counts[i]` inputs from `starts[i]` on, with the weights from `i * stride` on.
typedef struct canvas_filter {
  size_t size, stride;
  size_t *starts, *counts;
  int32_t *weights;
} canvas_filter;

// Starts as `{path, format}`.
typedef struct canvas {
  const char *path;
  const picture_format *format;
  size_t width; // As it is stored.
  bool transposed;
  canvas_filter across, down;
  size_t first_row, end_row; // Those that the crop needs,
  uint8_t *narrowed;         // each after the filter `across`.
} canvas;

// `orientation` is Exif's, from 1 to 8. Refuses an absurd size.
levada_status canvas_begin(canvas *self, size_t width, size_t height, int orientation, levada_error *error);
// Takes a row of red, green and blue bytes, which it may change.
void canvas_take(canvas *self, size_t row, uint8_t *pixels);
void canvas_finish(const canvas *self, void *to);
void canvas_deinit(canvas *self);

#endif
