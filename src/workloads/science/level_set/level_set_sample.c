// The problem that `levada bench` gives to `level-set`, and its judge.
#include "engine/base/error.h"
#include "workloads/science/level_set/level_set.h"

#include <levada/random.h>

#include <math.h>
#include <stdlib.h>

enum { RANGES = 2, CORRIDORS = 4, SEED_SIDE = 24 };

// A winding corridor of noise, with a square seed for each range. The front takes several times as many rounds as the
// image has rows, and how many is not known beforehand.
levada_status level_set_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t side = (size_t)(896 * cbrt(scale)) / 32 * 32, pitch = side / CORRIDORS;
  array *seeds = &out_sample->tables[0].value, *ranges = &out_sample->tables[1].value;
  out_sample->tables[0].key = "seeds";
  out_sample->tables[1].key = "ranges";
  TRY(science_make_array(&(levada_shape){LEVADA_U8, 2, {side, side}}, &out_sample->in, error));
  TRY(science_make_array(&(levada_shape){LEVADA_U8, 2, {side, side}}, seeds, error));
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {RANGES, 3}}, ranges, error));
  memcpy(ranges->data, (const double[RANGES][3]){{1, 0, 159}, {2, 50, 199}}, sizeof(double[RANGES][3]));
  uint8_t *pixels = out_sample->in.data, *labels = seeds->data;
  levada_random random = levada_random_start(seed, 0);
  for (size_t y = 0; y < side; y++)
    for (size_t x = 0; x < side; x++) {
      bool wall = x % pitch == 0 && (x / pitch % 2 ? y : side - 1 - y) >= pitch / 2;
      pixels[y * side + x] = wall ? 255 : (uint8_t)levada_random_uniform(&random, 0, 200);
      if (side - y <= SEED_SIDE) labels[y * side + x] = x < SEED_SIDE ? 1 : side - x <= SEED_SIDE ? 2 : 0;
    }
  return science_set(out_sample, "rounds", (double)(side * side), error);
}

enum { IN_RANGE = 1, INSIDE = 2 };

// The neighbours of a pixel that lie in the image.
static size_t neighbours(const level_problem *problem, uint32_t pixel, uint32_t *out_pixels) {
  size_t width = problem->width, x = pixel % width;
  size_t count = 0;
  if (x) out_pixels[count++] = pixel - 1;
  if (x + 1 < width) out_pixels[count++] = pixel + 1;
  if (pixel >= width) out_pixels[count++] = pixel - width;
  if (pixel + width < problem->height * width) out_pixels[count++] = pixel + width;
  return count;
}

// Moves the pixels of kind `from` that touch those of queue[*begin, *end) to the other side, and queues them instead.
static void cross(const level_problem *problem, uint8_t *kinds, uint8_t from, uint32_t *queue, size_t *begin,
                  size_t *end) {
  for (size_t last = *end; *begin < last; ++*begin) {
    uint32_t others[4];
    for (size_t i = neighbours(problem, queue[*begin], others); i--;) {
      if (kinds[others[i]] != from) continue;
      kinds[others[i]] ^= INSIDE;
      queue[(*end)++] = others[i];
    }
  }
}

// Follows each edge pixel by pixel, in breadth-first order.
static void follow(const level_problem *problem, uint8_t *kinds, uint32_t *queue) {
  size_t pixels = problem->height * problem->width, limit = problem->evolves ? problem->rounds : pixels;
  for (int growing = 1; growing >= 0; growing--) {
    size_t begin = 0, end = 0;
    for (uint32_t i = 0; i < pixels; i++)
      if (growing ? kinds[i] & INSIDE : !kinds[i]) queue[end++] = i;
    for (size_t round = 0; round < limit && begin < end; round++)
      cross(problem, kinds, growing ? IN_RANGE : INSIDE, queue, &begin, &end);
  }
}

levada_status level_set_judge(const science_task *task, const void *in, const void *out, double *out_error,
                              levada_error *error) {
  const level_problem *problem = task->problem;
  if (task->in.shape.dtype != LEVADA_U8 || problem->seeds.form.shape.dtype != LEVADA_U8 || problem->states ||
      problem->table.form.shape.sizes[1] != 3)
    return levada_fail(error, LEVADA_INVALID, "level-set judges only masks of 8-bit images with labelled seeds");
  size_t pixels = problem->height * problem->width;
  *out_error = 0;
  if (!problem->height || !problem->width) return LEVADA_OK;
  uint32_t *queue = malloc(pixels * (sizeof *queue + 1));
  if (!queue) return fail_memory(error, "checking the regions");
  uint8_t *kinds = (uint8_t *)(queue + pixels);
  const uint8_t *values = in, *labels = problem->seeds.data, *mask = out;
  const double *range = problem->table.data;
  for (size_t k = 0; k < problem->count; k++, range += 3, mask += pixels) {
    for (size_t i = 0; i < pixels; i++)
      kinds[i] = (values[i] >= range[1] && values[i] <= range[2] ? IN_RANGE : 0) | (labels[i] == range[0] ? INSIDE : 0);
    follow(problem, kinds, queue);
    for (size_t i = 0; i < pixels; i++) *out_error += mask[i] != (kinds[i] & INSIDE ? 255 : 0);
  }
  free(queue);
  return LEVADA_OK;
}
