#include "workloads/infer/pictures/canvas.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <math.h>
#include <stdlib.h>

enum { WEIGHT_BITS = 22, MOST_PIXELS = 1 << 27, MOST_SIDE = 1 << 16 };

// One axis of the upright picture: `stored` pixels are resized to `resized`, of which `kept` from the middle are used.
typedef struct extent {
  size_t stored, resized, kept;
} extent;

static double tent(double x) { return fmax(1 - fabs(x), 0); }

static bool make_filter(canvas_filter *self, extent axis, bool flipped) {
  double scale = (double)axis.stored / (double)axis.resized, reach = fmax(scale, 1);
  double offset = rint((double)(axis.resized - axis.kept) / 2); // To even, as torchvision's CenterCrop.
  size_t stride = 2 * (size_t)ceil(reach) + 1;
  *self = (canvas_filter){axis.kept, stride, calloc(axis.kept, sizeof(size_t)), calloc(axis.kept, sizeof(size_t)),
                          calloc(axis.kept * stride, sizeof(int32_t))};
  if (!self->starts || !self->counts || !self->weights) return false;
  for (size_t i = 0; i < axis.kept; i++) {
    double centre = (offset + (double)i + 0.5) * scale, sum = 0;
    size_t start = (size_t)fmax(centre - reach + 0.5, 0), end = size_min((size_t)(centre + reach + 0.5), axis.stored);
    for (size_t x = start; x < end; x++) sum += tent(((double)x - centre + 0.5) / reach);
    for (size_t x = start; x < end; x++)
      self->weights[i * stride + (flipped ? end - 1 - x : x - start)] =
          (int32_t)lround(tent(((double)x - centre + 0.5) / reach) / sum * (1 << WEIGHT_BITS));
    self->starts[i] = flipped ? axis.stored - end : start;
    self->counts[i] = end - start;
  }
  return true;
}

// ImageNet's crop takes 224 of 256 pixels along the shorter side, and the picture keeps its proportions.
static void leave_margin(extent *x, extent *y) {
  size_t width = x->kept * 256 / 224, height = y->kept * 256 / 224;
  bool wide = y->stored * width <= x->stored * height;
  x->resized = wide ? height * x->stored / y->stored : width;
  y->resized = wide ? height : width * y->stored / x->stored;
}

levada_status canvas_begin(canvas *self, size_t width, size_t height, int orientation, levada_error *error) {
  if (size_max(width, height) > MOST_SIDE || width * height > MOST_PIXELS)
    return levada_fail(error, LEVADA_INVALID, "%s has %zu x %zu pixels: expected at most %d in all, and %d a side",
                       self->path, width, height, MOST_PIXELS, MOST_SIDE);
  const picture_format *format = self->format;
  bool transposed = self->transposed = orientation >= 5;
  bool mirrored = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  bool upside_down = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  extent x = {transposed ? height : width, format->width, format->width};
  extent y = {transposed ? width : height, format->height, format->height};
  if (format->recipe == PICTURE_IMAGENET) leave_margin(&x, &y);
  self->width = width;
  canvas_filter *down = &self->down;
  if (!make_filter(&self->across, transposed ? y : x, mirrored) || !make_filter(down, transposed ? x : y, upside_down))
    return fail_memory(error, self->path);
  size_t top = upside_down ? down->size - 1 : 0, bottom = down->size - 1 - top;
  self->first_row = down->starts[top];
  self->end_row = down->starts[bottom] + down->counts[bottom];
  self->narrowed = calloc(self->end_row - self->first_row, self->across.size * format->channels);
  return self->narrowed ? LEVADA_OK : fail_memory(error, self->path);
}

static inline uint8_t to_byte(uint32_t sum) {
  return (uint8_t)size_min((sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS, 255);
}

// Inlined, so that each number of channels gets its own loop.
static inline void narrow(const canvas_filter *filter, const uint8_t *pixels, size_t channels, uint8_t *to) {
  for (size_t i = 0; i < filter->size; i++) {
    const uint8_t *from = pixels + filter->starts[i] * channels;
    const int32_t *weights = filter->weights + i * filter->stride;
    uint32_t sums[3] = {0};
    for (size_t tap = 0; tap < filter->counts[i]; tap++)
      for (size_t c = 0; c < channels; c++) sums[c] += (uint32_t)(from[tap * channels + c] * weights[tap]);
    for (size_t c = 0; c < channels; c++) *to++ = to_byte(sums[c]);
  }
}

void canvas_take(canvas *self, size_t row, uint8_t *pixels) {
  if (row < self->first_row || row >= self->end_row) return;
  size_t channels = self->format->channels;
  uint8_t *to = self->narrowed + (row - self->first_row) * self->across.size * channels;
  if (channels == 3) {
    narrow(&self->across, pixels, 3, to);
    return;
  }
  for (size_t x = 0; x < self->width; x++) // ITU-R 601's weights, in 65,536ths.
    pixels[x] = (uint8_t)((19595 * pixels[3 * x] + 38470 * pixels[3 * x + 1] + 7471 * pixels[3 * x + 2] + 32768) >> 16);
  narrow(&self->across, pixels, 1, to);
}

static float scale_value(picture_recipe recipe, size_t channel, float value) {
  static const float means[] = {0.485f, 0.456f, 0.406f}, deviations[] = {0.229f, 0.224f, 0.225f};
  if (recipe == PICTURE_RAW) return value;
  return recipe == PICTURE_UNIT ? value / 255 : (value / 255 - means[channel]) / deviations[channel];
}

enum { STRIP_BYTES = 384 }; // Whole pixels.

// Output row `j` of the filter `down`, for `count` bytes of each narrowed row from byte `start` on.
static void blend(const canvas *self, size_t j, size_t start, size_t count, uint8_t *to) {
  const canvas_filter *down = &self->down;
  size_t row_bytes = self->across.size * self->format->channels;
  const uint8_t *from = self->narrowed + (down->starts[j] - self->first_row) * row_bytes + start;
  uint32_t sums[STRIP_BYTES] = {0};
  for (size_t tap = 0; tap < down->counts[j]; tap++, from += row_bytes) {
    uint32_t weight = (uint32_t)down->weights[j * down->stride + tap];
    for (size_t i = 0; i < count; i++) sums[i] += from[i] * weight;
  }
  for (size_t i = 0; i < count; i++) to[i] = to_byte(sums[i]);
}

void canvas_finish(const canvas *self, void *to) {
  const picture_format *format = self->format;
  size_t channels = format->channels, row_bytes = self->across.size * channels;
  size_t x_step = format->planar ? 1 : channels, y_step = format->width * x_step;
  size_t c_step = format->planar ? format->height * format->width : 1;
  size_t i_step = self->transposed ? y_step : x_step, j_step = self->transposed ? x_step : y_step;
  float values[3][256];
  for (size_t c = 0; c < channels; c++)
    for (size_t byte = 0; byte < 256; byte++) values[c][byte] = scale_value(format->recipe, c, (float)byte);
  for (size_t j = 0; j < self->down.size; j++)
    for (size_t start = 0; start < row_bytes; start += STRIP_BYTES) {
      uint8_t strip[STRIP_BYTES] = {0};
      size_t count = size_min(row_bytes - start, STRIP_BYTES);
      blend(self, j, start, count, strip);
      for (size_t c = 0; c < channels; c++)
        for (size_t i = c, at = j * j_step + start / channels * i_step + c * c_step; i < count;
             i += channels, at += i_step)
          if (format->dtype == LEVADA_U8)
            ((uint8_t *)to)[at] = strip[i];
          else
            ((float *)to)[at] = values[c][strip[i]];
    }
}

static void free_filter(canvas_filter *self) {
  free(self->starts);
  free(self->counts);
  free(self->weights);
}

void canvas_deinit(canvas *self) {
  free_filter(&self->across);
  free_filter(&self->down);
  free(self->narrowed);
}
