#include "workloads/rl/normalize/moments.h"

#include "engine/base/error.h"

#include <stdlib.h>

// They start as if this share of a row, of mean 0 and variance 1, had been seen.
static const double FIRST_COUNT = 1e-4;

levada_status rl_moments_init(rl_moments *moments, size_t width, levada_error *error) {
  moments->width = width;
  moments->values = calloc(rl_moments_doubles(moments), sizeof *moments->values);
  if (!moments->values) return fail_memory(error, "the statistics");
  moments->values[0] = FIRST_COUNT;
  for (size_t i = 0; i < width; i++) rl_moments_variances(moments)[i] = 1;
  return LEVADA_OK;
}

void rl_moments_deinit(rl_moments *moments) {
  free(moments->values);
  *moments = (rl_moments){0};
}

// New values' distances from the old mean.
typedef struct distances {
  double sum, squares;
} distances;

static void include(distances *found, double distance) {
  found->sum += distance;
  found->squares += distance * distance;
}

// `share` is 1 over the new count.
static void merge(rl_moments *moments, size_t column, distances found, double share) {
  double shift = found.sum * share, *variance = &rl_moments_variances(moments)[column];
  rl_moments_means(moments)[column] += shift;
  *variance = (*variance * moments->values[0] + (found.squares - found.sum * shift)) * share;
}

void rl_moments_add_rows(rl_moments *moments, const float *rows, size_t count, size_t stride) {
  double total = moments->values[0] + (double)count, share = 1 / total;
  for (size_t column = 0; column < moments->width; column++) {
    distances found = {0};
    for (size_t i = 0; i < count; i++) include(&found, rows[i * stride + column] - rl_moments_means(moments)[column]);
    merge(moments, column, found, share);
  }
  moments->values[0] = total;
}

void rl_moments_add_values(rl_moments *moments, const double *values, size_t count) {
  distances found = {0};
  for (size_t i = 0; i < count; i++) include(&found, values[i] - *rl_moments_means(moments));
  double total = moments->values[0] + (double)count;
  merge(moments, 0, found, 1 / total);
  moments->values[0] = total;
}
