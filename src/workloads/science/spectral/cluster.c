// The course of spectral clustering, from points to labels.
#include "engine/base/error.h"
#include "workloads/science/spectral/steps.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

struct spectral_held {
  struct spectral_held *next;
  max_align_t data[];
};

void *spectral_take(spectral_run *run, size_t count, size_t size_bytes) {
  struct spectral_held *held = calloc(1, sizeof *held + count * size_bytes);
  if (!held) {
    fail_memory(run->error, run->task->what);
    return NULL;
  }
  held->next = run->held;
  run->held = held;
  return held->data;
}

void spectral_spread(const spectral_run *run, size_t tiles, levada_task *task, void *context) {
  if (run->team)
    levada_actor_parallel(run->call->actor, tiles, task, context);
  else
    for (size_t tile = 0; tile < tiles; tile++) task(context, tile);
}

static bool coincide(const double *points, size_t axes, size_t a, size_t b) {
  for (size_t axis = 0; axis < axes; axis++)
    if (points[a * axes + axis] != points[b * axes + axis]) return false;
  return true;
}

static levada_status check_distinct(spectral_run *run, const double *points) {
  const spectral_problem *problem = &run->problem;
  size_t *distinct = spectral_take(run, problem->clusters, sizeof *distinct), count = 0;
  if (!distinct) return LEVADA_NO_MEMORY;
  for (size_t i = 0; i < problem->points && count < problem->clusters; i++) {
    size_t same = 0;
    while (same < count && !coincide(points, problem->axes, i, distinct[same])) same++;
    if (same == count) distinct[count++] = i;
  }
  if (count == problem->clusters) return LEVADA_OK;
  return levada_fail(run->error, LEVADA_INVALID,
                     "'clusters' is %zu, but %s has only %zu distinct points: expected no more clusters than that",
                     problem->clusters, run->task->origin, count);
}

// Finds the points that rounding, or the underflow of a square, has made one with even their farthest neighbour.
static void check_resolution(const spectral_run *run, const double *points, const spectral_tree *tree,
                             const int32_t *nearest) {
  const spectral_problem *problem = &run->problem;
  size_t blurred = 0, axes = problem->axes;
  for (size_t i = 0; i < problem->points; i++) {
    size_t j = (size_t)nearest[spectral_entry(i, problem->others - 1, problem->others)];
    double square = 0;
    for (size_t axis = 0; axis < axes && square < FLT_MIN; axis++) {
      double gap = tree->points[spectral_entry(i, axis, axes)] - tree->points[spectral_entry(j, axis, axes)];
      square += gap * gap;
    }
    blurred += square < FLT_MIN && !coincide(points, axes, (size_t)tree->order[i], (size_t)tree->order[j]);
  }
  if (blurred)
    science_warn(run->task,
                 "single precision cannot tell %zu points of %s from their neighbours, which are therefore arbitrary; "
                 "look for values that lie far from the rest",
                 blurred, run->task->origin);
}

// The inertia of a start is a constant less its merits. Of starts that differ only by rounding, the first wins.
static size_t best_start(const spectral_means *means, size_t clusters) {
  size_t best = 0;
  double most = 0;
  for (size_t start = 0; start < SPECTRAL_STARTS; start++) {
    double merit = 0;
    for (size_t i = 0; i < clusters * clusters; i++) merit += means->merits[start * clusters * clusters + i];
    if (merit <= most * (1 + 1e-7)) continue;
    most = merit;
    best = start;
  }
  return best;
}

// Turns the numbers of `count` components, which are fewer than the clusters, into labels.
static levada_status split(spectral_run *run, const int32_t *nearest, size_t count, int32_t *labels) {
  const spectral_problem *problem = &run->problem;
  size_t coordinates = SPECTRAL_STARTS * problem->clusters * problem->clusters;
  spectral_means means = {spectral_take(run, problem->clusters * problem->leaves * SPECTRAL_LEAF, sizeof(float)),
                          spectral_take(run, coordinates, sizeof(float)),
                          spectral_take(run, coordinates, sizeof(double))};
  if (!means.embedding || !means.centres || !means.merits) return LEVADA_NO_MEMORY;
  spectral_sparse graph;
  TRY(spectral_connect(run, nearest, &graph));
  TRY(spectral_embed(run, &graph, labels, count, means.embedding));
  TRY(spectral_seed(run, &means));
  TRY(run->backend->settle(run, &means));
  science_count(run->task, "kmeans_laps", means.laps);
  return run->backend->fetch_labels(run, best_start(&means, problem->clusters), labels);
}

static levada_status number_in_order(spectral_run *run, const int32_t *order, const int32_t *placed, int32_t *labels) {
  const spectral_problem *problem = &run->problem;
  int32_t *numbers = spectral_take(run, problem->clusters, sizeof *numbers), count = 0;
  if (!numbers) return LEVADA_NO_MEMORY;
  for (size_t i = 0; i < problem->points; i++) labels[order[i]] = placed[i];
  for (size_t i = 0; i < problem->points; i++) {
    if (!numbers[labels[i]]) numbers[labels[i]] = ++count;
    labels[i] = numbers[labels[i]] - 1;
  }
  if ((size_t)count < problem->clusters)
    science_warn(run->task, "k-means found only %d of %zu clusters in %s", count, problem->clusters, run->task->origin);
  return LEVADA_OK;
}

static levada_status cluster(spectral_run *run, const double *points, int32_t *labels) {
  const spectral_problem *problem = &run->problem;
  TRY(check_distinct(run, points));
  int32_t *nearest = spectral_take(run, problem->leaves * SPECTRAL_LEAF * problem->others, sizeof *nearest);
  int32_t *placed = spectral_take(run, problem->points, sizeof *placed);
  if (!nearest || !placed) return LEVADA_NO_MEMORY;
  spectral_tree tree;
  TRY(spectral_plant(run, points, &tree));
  TRY(run->backend->search(run, &tree, nearest));
  check_resolution(run, points, &tree, nearest);

  // With as many components as clusters, the embedding has one place for each, and k-means could only find those.
  size_t count = spectral_components(problem, nearest, placed);
  science_count(run->task, "components", count);
  if (count < problem->clusters) TRY(split(run, nearest, count, placed));
  if (count > problem->clusters) {
    science_warn(
        run->task,
        "the neighbour graph of %s has %zu components for %zu clusters, so the smaller ones joined the nearest "
        "of the largest; more 'neighbours' would link them",
        run->task->origin, count, problem->clusters);
    TRY(spectral_join(run, &tree, count, placed));
  }
  return number_in_order(run, tree.order, placed, labels);
}

levada_status spectral_cluster(spectral_run *run, const double *points, int32_t *labels) {
  levada_status status = cluster(run, points, labels);
  while (run->held) {
    struct spectral_held *held = run->held;
    run->held = held->next;
    free(held);
  }
  return status;
}
