// The rows of the science actors, and of what each feature gains them.
#ifndef LEVADA_BENCH_APPLICATIONS_H
#define LEVADA_BENCH_APPLICATIONS_H

#include "workloads/bench/bench.h"
#include "workloads/science/frame/trial.h"

// One trial of an application on a device.
typedef struct attempt {
  const science_app *app;
  const bench_device *device;
  double scale;
  size_t copies;
  feature_set on, off;  // Whatever the benchmark's options say.
  const char *transfer; // Null leaves that to them.
} attempt;

// A row for each device, of which the first also reports the devices' peaks.
levada_status bench_science(bench *self, const science_app *app, levada_error *error);

// `apps` ends with null.
levada_status bench_features(bench *self, const science_app *const *apps, levada_error *error);

// The scale that suits the device, lowered until the input is about `most_bytes` at the most.
levada_status attempt_fit(const bench *self, attempt *what, double most_bytes, levada_error *error);

// Checks and times it, unless it was done before. A problem that the device cannot take, or a wrong result, gets a note
// and leaves `out_result->seconds` at 0; the latter also fails the whole benchmark when that ends.
levada_status attempt_run(bench *self, const attempt *what, trial_result *out_result, levada_error *error);
void bench_forget_trials(bench *self);

#endif
