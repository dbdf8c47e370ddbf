// The problem that `levada bench` gives to `label`, and its judge.
#include "engine/base/error.h"
#include "workloads/science/label/label.h"

#include <levada/random.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIDE = 4096, MOST_FRAMES = 8, PATCH = 256 };

// Patches of noise, whose grain is from 1 to 16 pixels. Each frame is the first, moved up by some rows.
levada_status label_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t frames = (size_t)fmin(ceil(2 * scale), MOST_FRAMES);
  size_t side = (size_t)fmin(MOST_SIDE * sqrt(2 * scale / (double)frames), MOST_SIDE) / 32 * 32;
  TRY(science_make_array(&(levada_shape){LEVADA_U8, 3, {frames, side, side}}, &out_sample->in, error));
  uint8_t *pixels = out_sample->in.data;
  levada_random random = levada_random_start(seed, 0);
  for (size_t y = 0; y < side; y++)
    for (size_t x = 0; x < side; x++) {
      size_t within = ((size_t)1 << (y / PATCH + 2 * (x / PATCH)) % 5) - 1;
      bool first = !((x | y) & within);
      pixels[y * side + x] =
          first ? levada_random_uniform(&random, 0, 1) < 0.55 : pixels[(y & ~within) * side + (x & ~within)];
    }
  for (size_t row = side; row < frames * side; row++)
    memcpy(pixels + row * side, pixels + (row + row / side * 101) % side * side, side);
  return LEVADA_OK;
}

// Floods each component in turn from its first pixel.
static size_t wrong_in_frame(const label_problem *problem, uint8_t *left, const int32_t *numbers, uint32_t *stack) {
  static const int steps[8][2] = {{0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {1, -1}, {-1, 1}, {-1, -1}};
  size_t height = problem->height, width = problem->width, wrong = 0;
  int32_t number = 0;
  for (size_t i = 0; i < height * width; i++) wrong += !left[i] && numbers[i];
  for (size_t i = 0; i < height * width; i++) {
    if (!left[i]) continue;
    number++;
    left[i] = 0;
    stack[0] = (uint32_t)i;
    for (size_t depth = 1; depth;) {
      uint32_t pixel = stack[--depth];
      wrong += numbers[pixel] != number;
      for (size_t k = 0; k < (problem->diagonal ? 8U : 4U); k++) {
        size_t y = pixel / width + (size_t)steps[k][0], x = pixel % width + (size_t)steps[k][1];
        if (y >= height || x >= width || !left[y * width + x]) continue;
        left[y * width + x] = 0;
        stack[depth++] = (uint32_t)(y * width + x);
      }
    }
  }
  return wrong;
}

// Checks the first frame and the last.
levada_status label_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error) {
  const label_problem *problem = task->problem;
  size_t pixels = problem->height * problem->width, frames = task->step ? task->in.shape.sizes[0] : 1;
  *out_error = 0;
  if (!pixels) return LEVADA_OK;
  uint32_t *stack = malloc(pixels * (sizeof *stack + 1));
  if (!stack) return fail_memory(error, "checking the labels");
  uint8_t *left = (uint8_t *)(stack + pixels);
  for (size_t frame = 0; frame<frames; frame += frames> 1 ? frames - 1 : 1) {
    memcpy(left, (const uint8_t *)in + frame * pixels, pixels);
    *out_error += (double)wrong_in_frame(problem, left, (const int32_t *)out + frame * pixels, stack);
  }
  free(stack);
  return LEVADA_OK;
}
