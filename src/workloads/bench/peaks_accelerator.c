// An accelerator's peaks, from the kernels of peaks.cl between timed events.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/bench/peaks.h"

#include <math.h>

extern const char embedded_peaks_cl[];

enum { THREADS = 256, BLOCKS_A_UNIT = 32, BYTES_A_UNIT = 16 << 20, MOST_BYTES = 1 << 30, OPERATIONS_A_ROUND = 512 };
enum { LAUNCHES = 4, LAP_NS = 8000000, LEAST_NS = 100000000, MOST_ROUNDS = 1 << 16 };

typedef struct probe {
  levada_device *device;
  levada_program *program;
  levada_buffer *buffers[2];
  device_event *events[2];
  size_t threads, size_bytes;
} probe;

typedef struct launch {
  const char *name;
  size_t blocks;
  levada_argument arguments[3];
  size_t argument_count;
  size_t made; // So many times in all.
} launch;

// Gives the time of one launch among several.
static levada_status time_lap(const probe *self, launch *work, double *out_ns, levada_error *error) {
  levada_kernel *kernel = NULL;
  TRY(levada_program_kernel(self->program, work->name, &kernel, error));
  TRY(device_event_mark(self->events[0], error));
  for (size_t i = 0; i < LAUNCHES; i++, work->made++)
    TRY(levada_kernel_launch(kernel, work->blocks, self->threads, work->arguments, work->argument_count, error));
  TRY(device_event_mark(self->events[1], error));
  uint64_t time_ns = 0;
  TRY(device_event_wait(self->events[1], error));
  TRY(device_event_elapsed(self->events[0], self->events[1], &time_ns, error));
  *out_ns = (double)(time_ns + 1) / LAUNCHES;
  return LEVADA_OK;
}

// Raises `*rate` to that of the best lap, where a launch does `amount`. A device takes a while to leave its idle speed.
static levada_status raise_rate(const probe *self, launch *work, double amount, double *rate, levada_error *error) {
  for (uint64_t end_ns = clock_ns() + LEAST_NS, laps = 0; laps < 2 || clock_ns() < end_ns; laps++) {
    double time_ns = 0;
    TRY(time_lap(self, work, &time_ns, error));
    *rate = fmax(*rate, 1e9 * amount / time_ns);
  }
  return LEVADA_OK;
}

// Of the last float that the launch wrote.
static levada_status check(const probe *self, const launch *work, size_t floats, float expected, levada_error *error) {
  float found = 0;
  TRY(levada_memory_read(&found, (levada_memory){self->buffers[0], (floats - 1) * sizeof found}, sizeof found, error));
  if (found == expected) return LEVADA_OK;
  return levada_fail(error, LEVADA_FAILED, "the result of %s is %g: expected %g", work->name, found, expected);
}

static levada_status time_memory(const probe *self, double *out_rate, levada_error *error) {
  launch work = {"peak_fill", self->size_bytes / 16 / self->threads, {{{self->buffers[0]}}, {{self->buffers[1]}}}, 2};
  double unused_ns = 0;
  TRY(time_lap(self, &work, &unused_ns, error));
  work.name = "peak_copy";
  TRY(raise_rate(self, &work, 2.0 * (double)self->size_bytes, out_rate, error));
  work.name = "peak_triad";
  work.made = 0;
  TRY(raise_rate(self, &work, 3.0 * (double)self->size_bytes, out_rate, error));
  return check(self, &work, self->size_bytes / sizeof(float), (float)(1 + 3 * work.made), error);
}

static levada_status time_arithmetic(const probe *self, const char *name, double *out_rate, levada_error *error) {
  const float factor = 0.5f;
  int rounds = 1;
  launch work = {name,
                 BLOCKS_A_UNIT * device_describe(self->device)->units,
                 {{{self->buffers[0]}},
                  {.value = &factor, .value_bytes = sizeof factor},
                  {.value = &rounds, .value_bytes = sizeof rounds}},
                 3};
  double time_ns = 0;
  TRY(time_lap(self, &work, &time_ns, error)); // It may compile.
  do {
    rounds *= 2;
    TRY(time_lap(self, &work, &time_ns, error));
  } while (LAUNCHES * time_ns < LAP_NS && rounds < MOST_ROUNDS);
  size_t threads = work.blocks * self->threads;
  TRY(raise_rate(self, &work, (double)OPERATIONS_A_ROUND * rounds * (double)threads, out_rate, error));
  return check(self, &work, threads, 8, error);
}

static levada_status measure(probe *self, peaks *found, levada_error *error) {
  const device_info *info = device_describe(self->device);
  for (self->threads = THREADS; self->threads > info->block_threads;) self->threads /= 2;
  size_t wanted = size_min(size_max(info->units, 8) * BYTES_A_UNIT, MOST_BYTES);
  self->size_bytes = round_up(size_min(wanted, info->memory_bytes / 8), 1 << 20);
  TRY(device_program_create(self->device, (const char *[]){embedded_peaks_cl, NULL}, &self->program, error));
  for (size_t i = 0; i < 2; i++) {
    TRY(levada_buffer_create(self->device, self->size_bytes, &self->buffers[i], error));
    TRY(device_event_create(self->device, true, &self->events[i], error));
  }
  TRY(time_memory(self, &found->bytes, error));
  TRY(time_arithmetic(self, "peak_float32", &found->float32, error));
  return info->doubles ? time_arithmetic(self, "peak_float64", &found->float64, error) : LEVADA_OK;
}

levada_status peaks_of_accelerator(levada_device *device, peaks *out_peaks, levada_error *error) {
  *out_peaks = (peaks){0};
  probe self = {device};
  levada_status status = measure(&self, out_peaks, error);
  device_wait(device, NULL);
  for (size_t i = 0; i < 2; i++) {
    device_event_destroy(self.events[i]);
    levada_buffer_destroy(self.buffers[i]);
  }
  levada_program_destroy(self.program);
  return status;
}
