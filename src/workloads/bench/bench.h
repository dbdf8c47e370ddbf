// What every benchmark is given.
#ifndef LEVADA_BENCH_BENCH_H
#define LEVADA_BENCH_BENCH_H

#include "engine/device/bus.h"
#include "workloads/convert/task.h"

#include <levada/bench.h>

#include <jansson.h>

enum { BENCH_MOST_DEVICES = 32, BENCH_MOST_REPEATS = 99 };

typedef struct bench_device {
  levada_device *open; // Held, so that it starts only once.
  double open_seconds;
  bus_rates bus; // Zeros for the CPU.
} bench_device;

typedef struct bench {
  uint64_t size_bytes;
  size_t repeats;
  bool named; // It was asked for by name, so it may take longer than in a run of everything.
  const levada_settings *options;
  bench_device devices[BENCH_MOST_DEVICES];
  size_t device_count;
  bool narrowed;      // The options name a device.
  const char *folder; // For its files, which it must remove.
  levada_bench_visitor *visit;
  void *context;
} bench;

// Passes a row on and frees it. One without a `kind` is a "workload". LEVADA_INTERRUPTED if the visitor has had enough.
levada_status bench_report(const bench *self, json_t *row, levada_error *error);

// Asks the visitor whether to go on, with the same result.
levada_status bench_go_on(const bench *self, levada_error *error);

// Reports something that was left out, and why.
levada_status bench_note(const bench *self, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The job options for a run on `device`. Destroy them also after a failure.
levada_status bench_options(const bench *self, const bench_device *device, levada_settings **out_options,
                            levada_error *error);

// Whether it is an accelerator that runs on the host's own cores, and so is slow to compile for and to run on.
bool bench_is_emulated(const bench_device *device);

// Each reports a row for each device. A wrong result is LEVADA_FAILED.
levada_status bench_training(const bench *self, levada_error *error);
levada_status bench_inference(const bench *self, levada_error *error);
levada_status bench_network(const bench *self, levada_error *error);

levada_status bench_conversion(const bench *self, const convert_task *task, levada_error *error);

#endif
