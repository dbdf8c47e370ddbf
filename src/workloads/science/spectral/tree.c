// Sorts points into a k-d tree, which prunes the search for neighbours and keeps a graph's rows near their columns.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/science/spectral/steps.h"

#include <stdlib.h>
#include <string.h>

enum { MEDIAN_SAMPLES = 63, WIDTH_SAMPLES = 32, LEAVES_PER_TILE = 64 };

typedef struct planter {
  const spectral_problem *problem;
  spectral_tree *tree;
  const double *points;
  double *centre; // Halved, as coordinates are before they are subtracted, so that nothing overflows.
  double scale;
  uint64_t *keys; // For each place: a coordinate's rank, above the row of the input.
  size_t size;    // The places in a node of the level that is being split.
} planter;

static float coordinate(const planter *self, uint64_t key, size_t axis) {
  return (float)((self->points[(uint32_t)key * self->problem->axes + axis] / 2 - self->centre[axis]) * self->scale);
}

static int compare(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

// Single precision is finest near 0, so the bulk of the points goes there, whatever lies far from it.
static void find_frame(planter *self) {
  size_t count = self->problem->points, axes = self->problem->axes, samples = size_min(count, MEDIAN_SAMPLES);
  for (size_t axis = 0; axis < axes; axis++) {
    double values[MEDIAN_SAMPLES];
    for (size_t i = 0; i < samples; i++) values[i] = self->points[i * count / samples * axes + axis];
    qsort(values, samples, sizeof *values, compare);
    self->centre[axis] = values[samples / 2] / 2;
  }
  double radius = 0x1p-990;
  for (size_t i = 0; i < count; i++)
    for (size_t axis = 0; axis < axes; axis++) {
      double distance = fabs(self->points[i * axes + axis] / 2 - self->centre[axis]);
      if (distance > radius) radius = distance;
    }
  self->scale = ldexp(1, 30 - ilogb(radius));
}

static size_t widest_axis(const planter *self, const uint64_t *keys, size_t count) {
  uint64_t samples[WIDTH_SAMPLES];
  for (size_t i = 0; i < WIDTH_SAMPLES; i++) samples[i] = keys[i * count / WIDTH_SAMPLES];
  size_t widest = 0;
  double most = 0;
  for (size_t axis = 0; axis < self->problem->axes; axis++) {
    double sum = 0, squares = 0, first = coordinate(self, samples[0], axis);
    for (size_t i = 1; i < WIDTH_SAMPLES; i++) {
      double value = coordinate(self, samples[i], axis) - first;
      sum += value;
      squares += value * value;
    }
    double spread = squares - sum * sum / WIDTH_SAMPLES;
    widest = spread > most ? axis : widest;
    most = spread > most ? spread : most;
  }
  return widest;
}

// Brings the `wanted` least keys to the front. No two are equal.
static void select_least(uint64_t *keys, size_t count, size_t wanted) {
  while (wanted && wanted < count) {
    size_t chosen = random_below(random_bits(count, wanted), count), below = 0;
    uint64_t pivot = keys[chosen];
    keys[chosen] = keys[count - 1];
    for (size_t i = 0; i + 1 < count; i++) {
      uint64_t key = keys[i];
      keys[i] = keys[below];
      keys[below] = key;
      below += key < pivot;
    }
    keys[count - 1] = keys[below];
    keys[below] = pivot;
    if (below >= wanted) {
      count = below;
    } else {
      keys += below + 1;
      count -= below + 1;
      wanted -= below + 1;
    }
  }
}

static void split_node(void *context, size_t node) {
  const planter *self = context;
  uint64_t *keys = self->keys + node * self->size;
  size_t count = size_min(self->size, self->problem->points - node * self->size);
  if (count <= self->size / 2) return;
  size_t axis = widest_axis(self, keys, count);
  for (size_t i = 0; i < count; i++) {
    float value = coordinate(self, keys[i], axis);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits ^= -(bits >> 31) | 1U << 31;
    keys[i] = (uint64_t)bits << 32 | (uint32_t)keys[i];
  }
  select_least(keys, count, self->size / 2);
}

static void fill_leaves(void *context, size_t tile) {
  const planter *self = context;
  const spectral_problem *problem = self->problem;
  size_t end = size_min((tile + 1) * LEAVES_PER_TILE, problem->leaves) * SPECTRAL_LEAF;
  for (size_t place = tile * LEAVES_PER_TILE * SPECTRAL_LEAF; place < end; place++) {
    uint64_t key = self->keys[size_min(place, problem->points - 1)];
    self->tree->order[place] = (int32_t)(uint32_t)key;
    for (size_t axis = 0; axis < problem->axes; axis++)
      self->tree->points[spectral_entry(place, axis, problem->axes)] = coordinate(self, key, axis);
  }
}

void spectral_fit_boxes(const spectral_problem *problem, const spectral_tree *tree) {
  size_t axes = problem->axes;
  for (size_t i = 0; i < problem->span * axes; i++) {
    float low = SPECTRAL_AWAY, high = -SPECTRAL_AWAY;
    for (size_t lane = 0; i < problem->leaves * axes && lane < SPECTRAL_LEAF; lane++) {
      float value = tree->points[i * SPECTRAL_LEAF + lane];
      low = value < low ? value : low;
      high = value > high && value < SPECTRAL_AWAY ? value : high;
    }
    tree->boxes[2 * (problem->span * axes + i)] = low;
    tree->boxes[2 * (problem->span * axes + i) + 1] = high;
  }
  for (size_t node = problem->span - 1; node; node--) {
    float *box = tree->boxes + 2 * node * axes;
    const float *left = tree->boxes + 4 * node * axes, *right = left + 2 * axes;
    for (size_t i = 0; i < 2 * axes; i += 2) {
      box[i] = fminf(left[i], right[i]);
      box[i + 1] = fmaxf(left[i + 1], right[i + 1]);
    }
  }
}

levada_status spectral_plant(spectral_run *run, const double *points, spectral_tree *out_tree) {
  const spectral_problem *problem = &run->problem;
  size_t places = problem->leaves * SPECTRAL_LEAF;
  *out_tree = (spectral_tree){spectral_take(run, places, sizeof(int32_t)),
                              spectral_take(run, places * problem->axes, sizeof(float)),
                              spectral_take(run, 4 * problem->span * problem->axes, sizeof(float))};
  planter self = {problem, out_tree, points, spectral_take(run, problem->axes, sizeof(double)),
                  .keys = spectral_take(run, problem->points, sizeof(uint64_t))};
  if (!out_tree->order || !out_tree->points || !out_tree->boxes || !self.centre || !self.keys) return LEVADA_NO_MEMORY;
  find_frame(&self);
  for (size_t i = 0; i < problem->points; i++) self.keys[i] = i;
  for (self.size = problem->span * SPECTRAL_LEAF; self.size > SPECTRAL_LEAF; self.size /= 2) {
    TRY(science_go_on(run->call, run->error));
    spectral_spread(run, divide_up(problem->points, self.size), split_node, &self);
  }
  spectral_spread(run, divide_up(problem->leaves, LEAVES_PER_TILE), fill_leaves, &self);
  spectral_fit_boxes(problem, out_tree);
  return LEVADA_OK;
}
