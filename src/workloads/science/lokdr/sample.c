// A made-up table for `levada bench`, and a check of a greedy search by sorting, in double precision.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/lokdr/lokdr.h"

#include <levada/random.h>

#include <stdlib.h>
#include <string.h>

// The shape of a table of gene expressions.
enum { SAMPLES = 90, FEATURES = 1500, NEIGHBOURS = 30, SELECT = 8, TELLING = 12, RIVALS = 96 };

// The features in which outliers spread more widely.
static size_t telling_feature(size_t index, size_t features) { return (2 * index + 1) * features / (2 * TELLING); }

levada_status lokdr_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t features = size_max(2 * TELLING, (size_t)(FEATURES * scale));
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {SAMPLES, features + 1}}, &out_sample->in, error));
  levada_random random = levada_random_start(seed, 0);
  for (size_t i = 0; i < SAMPLES; i++) {
    double *row = (double *)out_sample->in.data + i * (features + 1);
    bool outlier = i % 4 == 1;
    for (size_t f = 0; f < features; f++) row[f] = levada_random_uniform(&random, -3, 3);
    for (size_t t = 0; outlier && t < TELLING; t++) row[telling_feature(t, features)] *= 2;
    row[features] = outlier ? 1 : -1;
  }
  TRY(science_set(out_sample, "select", SELECT, error));
  return science_set(out_sample, "neighbours", NEIGHBOURS, error);
}

static int compare(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

// Of the `size` features of `set`, with `extra` unless that is negative.
static double plain_score(const lokdr_problem *problem, const double *in, const double *set, size_t size, double extra,
                          double *squares) {
  size_t width = problem->features + 1;
  double totals[2] = {0};
  for (size_t i = 0; i < problem->samples; i++) {
    for (size_t j = 0; j < problem->samples; j++) {
      squares[j] = i == j ? INFINITY : 0;
      for (size_t m = 0; m < size + (extra >= 0); m++) {
        size_t feature = (size_t)(m < size ? set[m] : extra);
        squares[j] += pow(in[i * width + feature] - in[j * width + feature], 2);
      }
    }
    qsort(squares, problem->samples, sizeof *squares, compare);
    for (size_t j = 0; j < problem->neighbours; j++)
      totals[in[i * width + width - 1] > 0] += exp(-squares[j] / (2 * problem->sigma * problem->sigma));
  }
  return totals[0] / totals[1];
}

static bool holds(const double *set, size_t size, double feature) {
  return bsearch(&feature, set, size, sizeof *set, compare);
}

// Whether `set` has `size` features in rising order, with all of `before`.
static bool extends(const lokdr_problem *problem, const double *set, const double *before, size_t size) {
  for (size_t m = 0; m < size; m++)
    if (!(set[m] > (m ? set[m - 1] : -1) && set[m] < (double)problem->features && set[m] == floor(set[m])))
      return false;
  for (size_t m = 0; m + 1 < size; m++)
    if (!holds(set, size, before[m])) return false;
  return true;
}

// A score counts as wrong by as much as it differs from the true one, or falls short of a rival's. The rivals are all
// the telling features and an even spread of the others.
levada_status lokdr_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error) {
  const lokdr_problem *problem = task->problem;
  double *squares = calloc(problem->samples, sizeof *squares), worst = 0;
  if (!squares) return fail_memory(error, "a row of distances");
  const double *row = out, *before = NULL;
  for (size_t size = 1; size <= problem->select; size++, row += LOKDR_MEMBERS + problem->select) {
    const double *set = row + LOKDR_MEMBERS;
    if (!extends(problem, set, before, size) || !isfinite(row[LOKDR_SCORE])) {
      worst = INFINITY;
      break;
    }
    double score = plain_score(problem, in, set, size, -1, squares);
    worst = fmax(worst, fabs(row[LOKDR_SCORE] / score - 1));
    for (size_t r = 0; r < TELLING + RIVALS; r++) {
      size_t rival = r < TELLING ? telling_feature(r, problem->features)
                                 : ((r - TELLING) * problem->features / RIVALS + size) % problem->features;
      if (!holds(set, size, (double)rival))
        worst = fmax(worst, plain_score(problem, in, before, size - 1, (double)rival, squares) / score - 1);
    }
    before = set;
  }
  free(squares);
  *out_error = worst;
  return LEVADA_OK;
}
