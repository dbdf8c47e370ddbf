// Made-up points for `levada bench`: discs of unequal sizes in a row, each tied to the next by a thread of points. The
// graph is connected, so every step has work to do, and the clusters are known: they are the discs.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/spectral/spectral.h"

#include <levada/random.h>

#include <math.h>

enum { DISCS = 4, POINTS = 15000, LEAST_POINTS = 400, THREAD_POINTS = 24 };

static const double PITCH = 3, GOLDEN_ANGLE = 2.399963229728653;

// A disc's points lie on a sunflower's spiral, and are shaken by less than their spacing, so none is cut off.
static void place_in_disc(size_t index, size_t count, levada_random *random, double *point) {
  double radius = sqrt(((double)index + 0.5) / (double)count), shake = 0.7 / sqrt((double)count);
  point[0] = radius * cos(GOLDEN_ANGLE * (double)index) + levada_random_uniform(random, -shake, shake);
  point[1] = radius * sin(GOLDEN_ANGLE * (double)index) + levada_random_uniform(random, -shake, shake);
}

levada_status spectral_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t share = size_max(LEAST_POINTS, (size_t)(POINTS * scale)) / (DISCS * (3 * DISCS - 1) / 2);
  size_t points = (DISCS - 1) * THREAD_POINTS;
  for (size_t disc = 0; disc < DISCS; disc++) points += share * (DISCS + disc);
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {points, 2}}, &out_sample->in, error));
  levada_random random = levada_random_start(seed, 0);
  double *point = out_sample->in.data;
  for (size_t disc = 0; disc < DISCS; disc++) {
    for (size_t i = 0; i < share * (DISCS + disc); i++, point += 2) {
      place_in_disc(i, share * (DISCS + disc), &random, point);
      point[0] += PITCH * (double)disc;
    }
    for (size_t i = 0; disc + 1 < DISCS && i < THREAD_POINTS; i++, point += 2)
      point[0] = PITCH * (double)disc + 1 +
                 (PITCH - 2) * ((double)i + levada_random_uniform(&random, 0.3, 0.7)) / THREAD_POINTS;
  }
  return science_set(out_sample, "clusters", DISCS, error);
}

// The discs come in order, so their labels are their numbers. A thread may be cut anywhere, but only between its discs.
levada_status spectral_judge(const science_task *task, const void *in, const void *out, double *out_error,
                             levada_error *error) {
  (void)error;
  const spectral_problem *problem = task->problem;
  size_t wrong = 0;
  for (size_t i = 0; i < problem->points; i++)
    wrong += fabs(((const double *)in)[2 * i] - PITCH * ((const int32_t *)out)[i]) > PITCH - 0.95;
  *out_error = (double)wrong / (double)problem->points;
  return LEVADA_OK;
}
