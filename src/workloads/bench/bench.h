// What every benchmark is given.
#ifndef LEVADA_BENCH_BENCH_H
#define LEVADA_BENCH_BENCH_H

#include "engine/base/text.h"
#include "engine/device/bus.h"
#include "workloads/bench/peaks.h"
#include "workloads/convert/task.h"

#include <levada/bench.h>

#include <jansson.h>

enum { BENCH_MOST_DEVICES = 32, BENCH_MOST_REPEATS = 99 };

// So long after its start, a run of everything begins no more of these: science on an emulated device, comparisons of
// features, conversions on an accelerator, and any conversions.
enum {
  BENCH_SCIENCE_SECONDS = 40,
  BENCH_FEATURES_SECONDS = 80,
  BENCH_CONVERSIONS_SECONDS = 90,
  BENCH_LAST_SECONDS = 110
};

enum { BENCH_INPUT_BYTES = 80 << 20 }; // Of a science actor. Its output may be larger, and a ring holds four of each.

typedef struct bench_device {
  levada_device *open; // Held, so that it starts only once.
  double open_seconds;
  bus_rates bus; // Zeros for the CPU.
  peaks peaks;
  text left_out;
} bench_device;

typedef struct bench {
  uint64_t size_bytes;
  size_t repeats, trial_repeats; // The latter for a science actor, where 0 suits the problem.
  double scale;                  // Of its problem, or 0 to suit the device.
  bool named;                    // It was asked for by name, so it may take longer than in a run of everything.
  uint64_t begin_ns;
  const levada_settings *options;
  size_t threads;
  feature_set features;
  bench_device devices[BENCH_MOST_DEVICES];
  size_t device_count;
  bool narrowed;      // The options name a device.
  const char *folder; // For its files, which it must remove.
  levada_bench_visitor *visit;
  void *context;
  struct bench_memory *trials; // Those made so far.
  levada_error fault;          // The first wrong result among them.
} bench;

// Starts a row, and adds an object's keys to one. That frees the object, and after a failure the row is null.
json_t *bench_row(const char *kind, const bench_device *device);
void bench_add(json_t **row, json_t *keys);

// Passes a row on and frees it. One without a `kind` is a "workload". LEVADA_INTERRUPTED if the visitor has had enough.
levada_status bench_report(const bench *self, json_t *row, levada_error *error);

// Asks the visitor whether to go on, with the same result.
levada_status bench_go_on(const bench *self, levada_error *error);

// Reports something that was left out, and why.
levada_status bench_note(const bench *self, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Whether a run of everything has lasted so long.
bool bench_is_late(const bench *self, double seconds);
// The first lists what was left out for that. The second reports the lists, which the benchmark `name` would have run.
void bench_leave_out(bench *self, const bench_device *device, const char *what);
levada_status bench_note_left_out(bench *self, const char *name, const char *how, levada_error *error);

// The job options for a run on `device`. Destroy them also after a failure.
levada_status bench_options(const bench *self, const bench_device *device, levada_settings **out_options,
                            levada_error *error);

// Whether it is an accelerator that runs on the host's own cores, and so is slow to compile for and to run on.
bool bench_is_emulated(const bench_device *device);

// Each reports a row for each device. A wrong result gets a note instead, and sets `fault`.
levada_status bench_training(bench *self, levada_error *error);
levada_status bench_inference(bench *self, levada_error *error);
levada_status bench_network(bench *self, levada_error *error);

levada_status bench_conversion(bench *self, const convert_task *task, levada_error *error);

#endif
