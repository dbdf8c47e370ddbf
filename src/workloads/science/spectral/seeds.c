// The first centres of k-means, by greedy k-means++ on a weighted sample of the embedding. Half of a point's chance
// goes by its squared length, of which each cluster has about the same share, so the smallest cluster is in the sample.
#include "engine/base/sizes.h"
#include "workloads/science/spectral/steps.h"

#include <levada/random.h>

#include <math.h>

enum { LEAST_SAMPLE = 1024, SAMPLE_PER_CLUSTER = 16 };

typedef struct seeder {
  const spectral_problem *problem;
  const spectral_means *means;
  size_t count, room;
  double *weights;
  float *points;  // [clusters][room]
  float *squares; // [starts][3][room]
} seeder;

static double squared_length(const seeder *self, size_t place) {
  double sum = 0;
  for (size_t axis = 0; axis < self->problem->clusters; axis++) {
    double value = self->means->embedding[axis * self->problem->leaves * SPECTRAL_LEAF + place];
    sum += value * value;
  }
  return sum;
}

// Takes points at even steps of the running sum of their chances.
static void take_sample(seeder *self) {
  const spectral_problem *problem = self->problem;
  double total = 0, credit = 0.5;
  for (size_t i = 0; i < problem->points; i++) total += squared_length(self, i);
  for (size_t i = 0; i < problem->points && self->count < self->room; i++) {
    double chance = (double)self->room * (0.5 / (double)problem->points + 0.5 * squared_length(self, i) / total);
    if (self->room == problem->points || chance > 1) chance = 1;
    credit += chance;
    if (credit < 1) continue;
    credit -= 1;
    for (size_t axis = 0; axis < problem->clusters; axis++)
      self->points[axis * self->room + self->count] =
          self->means->embedding[axis * problem->leaves * SPECTRAL_LEAF + i];
    self->weights[self->count++] = 1 / chance;
  }
}

// Gives the weighted sum of `after`: the squared distances to the nearest centre, once `centre` is one.
static double try_centre(const seeder *self, size_t centre, const float *before, float *restrict after) {
  for (size_t i = 0; i < self->count; i++) after[i] = 0;
  for (size_t axis = 0; axis < self->problem->clusters; axis++) {
    const float *values = self->points + axis * self->room;
    float own = values[centre];
    for (size_t i = 0; i < self->count; i++) after[i] += (values[i] - own) * (values[i] - own);
  }
  double sum = 0;
  for (size_t i = 0; i < self->count; i++) {
    if (before && before[i] < after[i]) after[i] = before[i];
    sum += self->weights[i] * after[i];
  }
  return sum;
}

static size_t draw(const seeder *self, const float *squares, double target) {
  size_t i = 0;
  for (; i + 1 < self->count; i++) {
    target -= self->weights[i] * (squares ? squares[i] : 1);
    if (target < 0) break;
  }
  return i;
}

static void seed_start(void *context, size_t start) {
  const seeder *self = context;
  size_t clusters = self->problem->clusters, tries = 2 + (size_t)log((double)clusters);
  levada_random random = levada_random_start(self->problem->seed, start);
  float *rooms = self->squares + 3 * start * self->room, *current = NULL;
  double total = (double)self->problem->points;
  for (size_t c = 0; c < clusters; c++) {
    size_t chosen = 0;
    double least = INFINITY;
    float *best = NULL;
    for (size_t t = 0; t < (c ? tries : 1); t++) {
      float *after = rooms;
      while (after == current || after == best) after += self->room;
      size_t centre = draw(self, current, levada_random_uniform(&random, 0, 1) * total);
      double sum = try_centre(self, centre, current, after);
      if (best && sum >= least * (1 - 1e-5)) continue; // So that rounding, which differs by device, decides no tie.
      least = sum;
      chosen = centre;
      best = after;
    }
    current = best;
    total = least;
    for (size_t axis = 0; axis < clusters; axis++)
      self->means->centres[(start * clusters + c) * clusters + axis] = self->points[axis * self->room + chosen];
  }
}

levada_status spectral_seed(spectral_run *run, const spectral_means *means) {
  const spectral_problem *problem = &run->problem;
  size_t room = size_min(problem->points, size_max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * problem->clusters));
  seeder self = {problem,
                 means,
                 0,
                 room,
                 spectral_take(run, room, sizeof(double)),
                 spectral_take(run, problem->clusters * room, sizeof(float)),
                 spectral_take(run, 3 * room * SPECTRAL_STARTS, sizeof(float))};
  if (!self.weights || !self.points || !self.squares) return LEVADA_NO_MEMORY;
  take_sample(&self);
  spectral_spread(run, SPECTRAL_STARTS, seed_start, &self);
  return LEVADA_OK;
}
