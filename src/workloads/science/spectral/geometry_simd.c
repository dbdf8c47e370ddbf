// Nearest neighbours and nearest centres, with a point in each lane.
#include "engine/base/sizes.h"
#include "workloads/science/spectral/vectors.h"

#include <math.h>

enum { BATCH = 8 }; // The points to which distances are found at once.

// Every instruction set and device rounds this once, so that all find the same neighbours.
static inline floats add_square(floats sum, floats gap) {
#if SIMD_BYTES == 16
  for (size_t lane = 0; lane < FLOAT_LANES; lane++) sum[lane] = (float)((double)gap[lane] * gap[lane] + sum[lane]);
  return sum;
#else
  return floats_fma(gap, gap, sum);
#endif
}

// The lists of some points of a leaf. In each array, entries of one point lie SPECTRAL_LEAF apart.
typedef struct lists {
  const float *own;
  ints places;
  float *squares;
  int32_t *nearest;
  size_t last;
} lists;

static inline ints beats(const lists *self, size_t at, floats square, int32_t place) {
  floats held = floats_load(self->squares + at);
  return (square < held) | ((square == held) & (place < ints_load(self->nearest + at)));
}

static inline void offer(const lists *self, floats square, int32_t place) {
  if (!ints_any(square <= floats_load(self->squares + self->last))) return;
  ints moving = beats(self, self->last, square, place) & (self->places != place);
  for (size_t at = self->last; ints_any(moving); at -= SPECTRAL_LEAF) {
    size_t before = at ? at - SPECTRAL_LEAF : 0;
    ints further = at ? moving & beats(self, before, square, place) : (ints){0};
    floats new_square = floats_select(further, floats_load(self->squares + before), square);
    ints new_place = ints_select(further, ints_load(self->nearest + before), ints_of(place));
    floats_store(self->squares + at, floats_select(moving, new_square, floats_load(self->squares + at)));
    ints_store(self->nearest + at, ints_select(moving, new_place, ints_load(self->nearest + at)));
    moving = further;
  }
}

static void scan_leaf(const spectral_query *query, const lists *self, size_t leaf) {
  size_t axes = query->problem->axes, end = size_min((leaf + 1) * SPECTRAL_LEAF, query->problem->points);
  for (size_t first = leaf * SPECTRAL_LEAF; first < end; first += BATCH) {
    const float *others = query->tree->points + spectral_entry(first, 0, axes);
    floats sums[BATCH] = {0};
    for (size_t at = 0; at < axes * SPECTRAL_LEAF; at += SPECTRAL_LEAF) {
      floats own = floats_load(self->own + at);
#pragma GCC unroll 8
      for (size_t b = 0; b < BATCH; b++) sums[b] = add_square(sums[b], own - others[at + b]);
    }
#pragma GCC unroll 8
    for (size_t b = 0; b < BATCH; b++)
      if (first + b < end) offer(self, sums[b], (int32_t)(first + b));
  }
}

// Whether the node that lies `level` above a leaf may hold a better neighbour.
static bool in_reach(const spectral_query *query, const lists *self, size_t leaf, int level) {
  const spectral_problem *problem = query->problem;
  size_t first = leaf >> level << level;
  if (first >= problem->leaves) return false;
  const float *box = query->tree->boxes + ((problem->span + leaf) >> level) * 2 * problem->axes;
  floats sum = {0};
  for (size_t axis = 0; axis < problem->axes; axis++) {
    floats own = floats_load(self->own + axis * SPECTRAL_LEAF);
    sum = add_square(sum, floats_max(floats_max(box[2 * axis] - own, own - box[2 * axis + 1]), floats_of(0)));
  }
  return ints_any(beats(self, self->last, sum, (int32_t)(first * SPECTRAL_LEAF)));
}

// Visits the points' own leaf, and then the sibling of each of its ancestors from the lowest up, leaf by leaf.
static void search_leaf(const spectral_query *query, size_t home) {
  for (size_t first = home * SPECTRAL_LEAF; first < (home + 1) * SPECTRAL_LEAF; first += FLOAT_LANES) {
    size_t list = spectral_entry(first, 0, query->count);
    lists self = {query->queries + spectral_entry(first, 0, query->problem->axes),
                  {0},
                  query->squares + list,
                  query->nearest + list,
                  (query->count - 1) * SPECTRAL_LEAF};
    for (size_t lane = 0; lane < FLOAT_LANES; lane++) self.places[lane] = (int32_t)(first + lane);
    for (size_t at = 0; at <= self.last; at += SPECTRAL_LEAF) floats_store(self.squares + at, floats_of(INFINITY));
    scan_leaf(query, &self, home);
    for (size_t size = 1; size < query->problem->span; size *= 2)
      for (size_t step = 0, sibling = (home ^ size) & -size; step < size;) {
        int level = __builtin_ctzl(step | size);
        while (level >= 0 && in_reach(query, &self, sibling + step, level)) level--;
        if (level < 0) scan_leaf(query, &self, sibling + step);
        step += level < 0 ? 1 : (size_t)1 << level;
      }
  }
}

static void move_point(const spectral_problem *problem, const spectral_start *start, size_t place, int32_t label) {
  size_t axes = problem->clusters;
  int32_t old = start->labels[place];
  for (size_t axis = 0; axis <= axes; axis++) {
    double value = axis < axes ? start->embedding[axis * problem->leaves * SPECTRAL_LEAF + place] : 1;
    if (old >= 0) start->sums[(size_t)old * (axes + 1) + axis] -= value;
    start->sums[(size_t)label * (axes + 1) + axis] += value;
  }
  start->labels[place] = label;
}

static void assign(const spectral_problem *problem, const spectral_start *start) {
  size_t clusters = problem->clusters, stride = problem->leaves * SPECTRAL_LEAF;
  for (size_t first = 0; first < problem->points; first += FLOAT_LANES) {
    floats least = floats_of(INFINITY);
    ints labels = {0};
    for (size_t c = 0; c < clusters; c += 4) {
      const float *centres[4];
      floats sums[4] = {0};
      for (size_t b = 0; b < 4; b++) centres[b] = start->centres + size_min(c + b, clusters - 1) * clusters;
      for (size_t axis = 0; axis < clusters; axis++) {
        floats own = floats_load(start->embedding + axis * stride + first);
        for (size_t b = 0; b < 4; b++) sums[b] = add_square(sums[b], own - centres[b][axis]);
      }
      for (size_t b = 0; b < 4; b++) {
        labels = ints_select(sums[b] < least, ints_of((int32_t)(c + b)), labels);
        least = floats_min(least, sums[b]);
      }
    }
    if (!ints_any(labels != ints_load(start->labels + first))) continue;
    for (size_t lane = 0; lane < size_min(FLOAT_LANES, problem->points - first); lane++)
      if (labels[lane] != start->labels[first + lane]) move_point(problem, start, first + lane, labels[lane]);
  }
}

const spectral_geometry SIMD_NAME(spectral_geometry) = {search_leaf, assign};
