// Random points in a medium with loss, where the sum over the sources converges as it stands and can judge.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/science/green/green.h"

#include <complex.h>
#include <levada/random.h>

enum { USUAL_POINTS = 100000, JUDGED_TERMS = 1 << 22 };

levada_status green_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t count = (size_t)ceil(USUAL_POINTS * scale);
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {count, 3}}, &out_sample->in, error));
  levada_random random = levada_random_start(seed, 0);
  double *points = out_sample->in.data;
  for (size_t i = 0; i < 3 * count; i++) points[i] = levada_random_uniform(&random, -1, 1) * (i % 3 == 2 ? 0.5 : 2);
  TRY(levada_settings_set(out_sample->settings, "lattice", "1,0;0.3,1.1", error));
  TRY(levada_settings_set(out_sample->settings, "bloch", "1.2,-0.7", error));
  return levada_settings_set(out_sample->settings, "wavenumber", "4.4+0.8j", error);
}

// Over the sources up to `most[0]` and `most[1]` steps from the point.
static double complex direct_sum(const green_problem *problem, double area, const double most[2], const double *point) {
  const double *a = problem->lattice[0], *b = problem->lattice[1];
  double m0 = rint((point[0] * b[1] - point[1] * b[0]) / area), n0 = rint((point[1] * a[0] - point[0] * a[1]) / area);
  double complex sum = 0;
  for (int i = -(int)most[0]; i <= (int)most[0]; i++)
    for (int j = -(int)most[1]; j <= (int)most[1]; j++) {
      double x = (m0 + i) * a[0] + (n0 + j) * b[0], y = (m0 + i) * a[1] + (n0 + j) * b[1];
      double distance = sqrt((point[0] - x) * (point[0] - x) + (point[1] - y) * (point[1] - y) + point[2] * point[2]);
      double phase = problem->bloch[0] * x + problem->bloch[1] * y + problem->wavenumber[0] * distance;
      sum += cexp(complex_from(-problem->wavenumber[1] * distance, phase)) / distance;
    }
  return sum / (4 * M_PI);
}

levada_status green_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error) {
  const green_problem *problem = task->problem;
  const double *a = problem->lattice[0], *b = problem->lattice[1], *values = out;
  double area = a[0] * b[1] - a[1] * b[0], radius = 36 / problem->wavenumber[1];
  double most[2] = {ceil(radius * hypot(b[0], b[1]) / fabs(area)) + 1,
                    ceil(radius * hypot(a[0], a[1]) / fabs(area)) + 1};
  double terms = (2 * most[0] + 1) * (2 * most[1] + 1);
  if (!(terms <= JUDGED_TERMS))
    return levada_fail(error, LEVADA_INVALID, "a loss of %g is too little for a direct sum to judge by",
                       problem->wavenumber[1]);
  size_t count = task->in.shape.sizes[0], gap = divide_up(count, (size_t)(JUDGED_TERMS / terms));
  double least_size = 1 / (4 * M_PI * sqrt(fabs(area)));
  *out_error = 0;
  for (size_t i = 0; i < count; i += gap) {
    double complex truth = direct_sum(problem, area, most, (const double *)in + 3 * i);
    double miss = cabs(complex_from(values[2 * i], values[2 * i + 1]) - truth) / fmax(cabs(truth), least_size);
    *out_error = isnan(miss) ? INFINITY : fmax(*out_error, miss);
  }
  return LEVADA_OK;
}
