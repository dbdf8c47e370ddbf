// Timing a conversion's transform with no file at either end, on chunks that were read beforehand.
#ifndef LEVADA_BENCH_REEL_H
#define LEVADA_BENCH_REEL_H

#include "workloads/convert/task.h"

typedef struct reel reel;

// Reads the first chunks of `path`, and keeps them with what the CPU makes of them. Destroy it also after a failure.
levada_status reel_create(const convert_task *task, const char *path, uint64_t size_bytes, reel **out_reel,
                          levada_error *error);
void reel_destroy(reel *self);

// Each is in bytes a second.
typedef struct reel_rates {
  double kernel;   // Of input, in the transform's firings alone.
  double through;  // Of input, from the host's memory to an accelerator and back. 0 on the CPU,
  double up, down; // as are these: what the chunks that crossed each way held.
} reel_rates;

// `options` are a job's, and name the device. Refuses a result that differs from the CPU's.
levada_status reel_time(reel *self, const levada_settings *options, reel_rates *out_rates, levada_error *error);

#endif
