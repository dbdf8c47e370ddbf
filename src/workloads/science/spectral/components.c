// The connected components of the neighbour graph, and what to do with too many of them.
#include "engine/base/error.h"
#include "workloads/science/spectral/steps.h"

#include <math.h>
#include <stdlib.h>

static int32_t find_root(int32_t *parents, int32_t node) {
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

size_t spectral_components(const spectral_problem *problem, const int32_t *nearest, int32_t *components) {
  int32_t *parents = components, count = 0;
  for (size_t i = 0; i < problem->points; i++) parents[i] = (int32_t)i;
  for (size_t i = 0; i < problem->points; i++) {
    int32_t root = find_root(parents, (int32_t)i);
    for (size_t slot = 0; slot < problem->others; slot++) {
      int32_t *parent = &parents[nearest[spectral_entry(i, slot, problem->others)]];
      if (*parent == root) continue;
      int32_t other = find_root(parents, *parent), lower = other < root ? other : root;
      root = *parent = parents[other] = parents[root] = lower;
    }
  }
  // A parent comes before its child, so it has its number by then.
  for (size_t i = 0; i < problem->points; i++)
    components[i] = parents[i] == (int32_t)i ? count++ : components[parents[i]];
  return (size_t)count;
}

typedef struct component {
  size_t points;
  int32_t label;
  bool kept;
  float gap; // The squared distance to the kept component whose label it has.
} component;

static void keep_largest(component *all, size_t count, size_t clusters) {
  for (size_t label = 0; label < clusters; label++) {
    size_t largest = 0;
    for (size_t c = 1; c < count; c++)
      if (!all[c].kept && (all[largest].kept || all[c].points > all[largest].points)) largest = c;
    all[largest].kept = true;
    all[largest].label = (int32_t)label;
  }
}

levada_status spectral_join(spectral_run *run, const spectral_tree *tree, size_t count, int32_t *components) {
  const spectral_problem *problem = &run->problem;
  size_t places = problem->leaves * SPECTRAL_LEAF, axes = problem->axes;
  component *all = spectral_take(run, count, sizeof *all);
  int32_t *nearest = spectral_take(run, places, sizeof *nearest);
  spectral_tree kept = {tree->order, spectral_take(run, places * axes, sizeof(float)),
                        spectral_take(run, 4 * problem->span * axes, sizeof(float))};
  if (!all || !nearest || !kept.points || !kept.boxes) return LEVADA_NO_MEMORY;
  for (size_t c = 0; c < count; c++) all[c].gap = INFINITY;
  for (size_t i = 0; i < problem->points; i++) all[components[i]].points++;
  keep_largest(all, count, problem->clusters);

  for (size_t i = 0; i < places; i++)
    for (size_t axis = 0; axis < axes; axis++) {
      size_t at = spectral_entry(i, axis, axes);
      kept.points[at] = i < problem->points && all[components[i]].kept ? tree->points[at] : SPECTRAL_AWAY;
    }
  spectral_fit_boxes(problem, &kept);
  float *squares = NULL;
  TRY(spectral_search(run, &kept, tree->points, 1, nearest, &squares));
  for (size_t i = 0; i < problem->points; i++) {
    component *own = &all[components[i]];
    if (own->kept || squares[i] >= own->gap) continue;
    own->gap = squares[i];
    own->label = all[components[nearest[i]]].label;
  }
  for (size_t i = 0; i < problem->points; i++) components[i] = all[components[i]].label;
  return LEVADA_OK;
}
