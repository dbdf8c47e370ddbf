// What the benchmarks of training, inference and CAL share.
#ifndef LEVADA_BENCH_WORKLOAD_H
#define LEVADA_BENCH_WORKLOAD_H

#include "workloads/bench/bench.h"

#include <levada/flow.h>

// How much work suits a device.
typedef enum workload_size { WORKLOAD_EMULATED, WORKLOAD_CPU, WORKLOAD_GPU } workload_size;

typedef struct workload_times {
  double items, seconds, startup_seconds; // The seconds leave out start-up.
} workload_times;

typedef struct workload {
  const char *name, *unit, *check;
  // Writes the input into `folder`, and works out what the result must be.
  levada_status (*prepare)(void *state, const char *folder, workload_size size, levada_error *error);
  // Runs once. A wrong result is LEVADA_FAILED.
  levada_status (*run)(void *state, const char *folder, const levada_settings *options, workload_times *out_times,
                       levada_error *error);
  // Optional. Whether a failure means only that this machine lacks something.
  bool (*is_absent)(const levada_error *cause);
} workload;

// Reports a row for each device, and removes the files.
levada_status workload_report(bench *self, const workload *what, void *state, levada_error *error);

// Runs a flow on the device that `options` name, destroys it, and fills in the seconds.
levada_status workload_run_flow(levada_flow *flow, const levada_settings *options, workload_times *out_times,
                                levada_error *error);

typedef struct workload_path {
  char text[4096];
} workload_path;
workload_path workload_file(const char *folder, const char *name);

// A new set: those of `base`, which may be null, and then keys and values in turn, up to a null. Destroy it also after
// a failure.
levada_status workload_settings(const levada_settings *base, const char *const *pairs, levada_settings **out_settings,
                                levada_error *error);

#endif
