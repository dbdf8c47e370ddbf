// The benchmark of `iir`: noise in many channels through a large bank of resonators, checked by the bank's definition.
#include "workloads/science/iir/iir.h"

#include <levada/random.h>

#include <math.h>
#include <stdlib.h>

enum { CHANNELS = 64, SECTIONS = 256, ROWS = 1 << 15, WINDOWS = 16, WINDOW_ROWS = 4096 };

levada_status iir_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  // The largest samples have more sections too, which keeps them within memory.
  double deeper = fmax(1, floor(sqrt(scale / 16)));
  size_t count = (size_t)(SECTIONS * deeper), rows = (size_t)ceil(ROWS * scale / deeper);
  out_sample->tables[0].key = "bank";
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {count, 4}}, &out_sample->tables[0].value, error));
  TRY(science_make_array(&(levada_shape){LEVADA_F32, 2, {rows, CHANNELS}}, &out_sample->in, error));
  levada_random random = levada_random_start(seed, 0);
  for (size_t k = 0; k < count; k++) {
    double *row = (double *)out_sample->tables[0].value.data + 4 * k;
    double radius = levada_random_uniform(&random, 0.9, 0.995), angle = levada_random_uniform(&random, 0.02, 3.1);
    row[0] = levada_random_normal(&random) * (1 - radius);
    row[1] = levada_random_normal(&random) * (1 - radius);
    row[2] = -2 * radius * cos(angle);
    row[3] = radius * radius;
  }
  float *signal = out_sample->in.data;
  for (size_t i = 0; i < rows * CHANNELS; i++) signal[i] = (float)levada_random_uniform(&random, -1, 1);
  return science_set(out_sample, "direct", 0.5, error);
}

// Checks windows that are spread over time and channels. Each is run from so far back that the start is forgotten.
levada_status iir_judge(const science_task *task, const void *in, const void *out, double *out_error,
                        levada_error *error) {
  const iir_problem *problem = task->problem;
  if (!problem->bank || problem->doubles)
    return levada_fail(error, LEVADA_INVALID, "only a bank in float32 can be judged");
  const double(*bank)[4] = problem->table.data;
  double(*past)[2] = malloc(problem->count * sizeof *past);
  if (!past) return levada_fail(error, LEVADA_NO_MEMORY, "no room for %zu sections", problem->count);
  size_t rows = task->in.shape.sizes[0], length = rows < WINDOW_ROWS ? rows : WINDOW_ROWS;
  double slowest = 0.5, worst = 0, largest = 0;
  for (size_t k = 0; k < problem->count; k++) {
    double half = fabs(bank[k][2]) / 2, spread = half * half - bank[k][3];
    slowest = fmax(slowest, spread < 0 ? sqrt(bank[k][3]) : half + sqrt(spread));
  }
  size_t memory = (size_t)(log(1e-12) / log(slowest));
  for (size_t window = 0; window < WINDOWS; window++) {
    size_t first = (rows - length) * window / (WINDOWS - 1), channel = (problem->channels - 1) * window / (WINDOWS - 1);
    for (size_t k = 0; k < problem->count; k++) past[k][0] = past[k][1] = 0;
    for (size_t row = first > memory ? first - memory : 0; row < first + length; row++) {
      double x = ((const float *)in)[row * problem->channels + channel], y = problem->direct * x;
      for (size_t k = 0; k < problem->count; k++) {
        double u = x - bank[k][2] * past[k][0] - bank[k][3] * past[k][1];
        y += bank[k][0] * u + bank[k][1] * past[k][0];
        past[k][1] = past[k][0];
        past[k][0] = u;
      }
      if (row < first) continue;
      double miss = fabs(((const float *)out)[row * problem->channels + channel] - y);
      worst = isnan(miss) ? INFINITY : fmax(worst, miss);
      largest = fmax(largest, fabs(y));
    }
  }
  free(past);
  *out_error = worst / largest;
  return LEVADA_OK;
}
