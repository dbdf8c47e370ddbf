// Running means and variances, as Stable-Baselines3's VecNormalize keeps them.
#ifndef LEVADA_RL_MOMENTS_H
#define LEVADA_RL_MOMENTS_H

#include "engine/base/portable.h"
#include "workloads/rl/config.h"

#include "workloads/rl/normalize/scale.cl"

#include <float.h>

// Leaves a value as it is.
#define RL_NO_SCALE ((rl_scale){0, 0, 1, FLT_MAX})

// The moments of `width` columns. `values` has the count of rows, then the means, and then the variances.
typedef struct rl_moments {
  size_t width;
  double *values;
} rl_moments;

static inline size_t rl_moments_doubles(const rl_moments *moments) { return 1 + 2 * moments->width; }
static inline double *rl_moments_means(const rl_moments *moments) { return moments->values + 1; }
static inline double *rl_moments_variances(const rl_moments *moments) { return moments->values + 1 + moments->width; }

levada_status rl_moments_init(rl_moments *moments, size_t width, levada_error *error);
void rl_moments_deinit(rl_moments *moments);

// Adds `count` rows that are `stride` floats apart.
void rl_moments_add_rows(rl_moments *moments, const float *rows, size_t count, size_t stride);
// Adds `count` values to the moments of one column.
void rl_moments_add_values(rl_moments *moments, const double *values, size_t count);

// The discount of the returns whose spread scales the rewards.
static inline double rl_normalize_gamma(const rl_config *config) {
  return config->normalize.gamma < 0 ? config->gamma : config->normalize.gamma;
}

static inline rl_scale rl_scale_of(double mean, double variance, double epsilon, double limit) {
  return (rl_scale){(float)mean, (float)(mean - (float)mean), (float)(1 / sqrt(variance + epsilon)), (float)limit};
}

#endif
