// The rows of one conversion: each device and transfer scheme, and then the planner's own choice.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/settings.h"
#include "engine/device/library.h"
#include "engine/plan/plan.h"
#include "engine/run/planner/stopwatch.h"
#include "workloads/bench/bench.h"
#include "workloads/bench/reel.h"
#include "workloads/convert/convert.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

// The output that all others must equal comes from one core, in chunks of another size.
#define REFERENCE_CHUNK_BYTES "50021"

typedef struct trial {
  bench *bench;
  const convert_task *task;
  char *in, *out;
  uint64_t size_bytes, digest;
  reel *reel;
  levada_settings *options;
  json_t *report; // Of the latest run.
} trial;

static levada_status digest_file(const char *path, uint64_t *out_digest, levada_error *error) {
  input *file = NULL;
  levada_status status = input_open(path, false, &file, error);
  *out_digest = 0;
  for (size_t size = 1; status == LEVADA_OK && size;) {
    const uint8_t *data = NULL;
    status = input_peek(file, INPUT_MOST_PEEK, &data, &size, error);
    if (status == LEVADA_OK) *out_digest = XXH3_64bits_withSeed(data, size, *out_digest);
    if (status == LEVADA_OK) status = input_skip(file, size, "an output", error);
  }
  input_close(file);
  return status;
}

static levada_status convert_once(trial *self, const levada_settings *settings, uint64_t *out_digest,
                                  levada_error *error) {
  levada_flow *flow = NULL;
  char *json = NULL;
  TRY(bench_go_on(self->bench, error));
  TRY(flow_create(&flow, error));
  levada_status status = convert_build(flow, self->task, self->in, self->out, settings, error);
  if (status == LEVADA_OK) status = levada_flow_run(flow, self->options, &json, error);
  levada_flow_destroy(flow);
  json_decref(self->report);
  self->report = json ? json_loads(json, 0, NULL) : NULL;
  free(json);
  if (status == LEVADA_OK) status = digest_file(self->out, out_digest, error);
  unlink(self->out);
  return status;
}

static levada_status aim(trial *self, const char *device, transfer scheme, const char *threads, levada_error *error) {
  levada_settings_destroy(self->options);
  TRY(settings_without(self->bench->options, (const char *[]){NULL}, &self->options, error));
  TRY(levada_settings_set(self->options, "device", device, error));
  if (threads) TRY(levada_settings_set(self->options, "threads", threads, error));
  return levada_settings_set(self->options, "transfer", transfer_name(scheme), error);
}

static levada_status prepare(trial *self, levada_error *error) {
  output *sample = NULL;
  levada_settings *settings = NULL;
  TRY(output_open(self->in, true, &sample, error));
  levada_status status = self->task->make_sample(sample, self->bench->size_bytes, 1, error);
  if (status == LEVADA_OK) status = output_commit(sample, error);
  output_close(sample);
  if (status == LEVADA_OK) status = levada_settings_create(&settings, error);
  if (status == LEVADA_OK) status = levada_settings_set(settings, "chunk_bytes", REFERENCE_CHUNK_BYTES, error);
  if (status == LEVADA_OK) status = aim(self, "cpu", TRANSFER_AUTO, "1", error);
  if (status == LEVADA_OK) status = convert_once(self, settings, &self->digest, error);
  levada_settings_destroy(settings);
  TRY(status);
  self->size_bytes = (uint64_t)json_integer_value(json_object_get(self->report, "input_bytes"));
  return reel_create(self->task, self->in, self->size_bytes, &self->reel, error);
}

// Adds the medians of whole runs to `row`. One more comes first, to compile the kernels.
static levada_status time_runs(trial *self, double open_seconds, json_t *row, levada_error *error) {
  double rates[BENCH_MOST_REPEATS + 1], startups[BENCH_MOST_REPEATS + 1];
  for (size_t i = 0; i <= self->bench->repeats; i++) {
    uint64_t digest = 0;
    TRY(convert_once(self, NULL, &digest, error));
    if (digest != self->digest) return levada_fail(error, LEVADA_FAILED, "its output differs from the CPU's");
    rates[i] = json_number_value(json_object_get(self->report, "per_second"));
    startups[i] = json_number_value(json_object_get(self->report, "startup_seconds"));
  }
  double rate = median_of(rates + 1, self->bench->repeats);
  double startup = open_seconds + median_of(startups + 1, self->bench->repeats);
  json_object_set_new(row, "per_second", json_real(rate));
  json_object_set_new(row, "startup_seconds", json_real(startup));
  json_object_set_new(row, "seconds", json_real(startup + (double)self->size_bytes / rate));
  json_t *placement = json_object_get(json_object_get(self->report, "plan"), "placement");
  json_object_set(row, "ran_on", json_object_get(placement, "transform"));
  return LEVADA_OK;
}

static levada_status time_transform(trial *self, const bus_rates *bus, json_t *row, levada_error *error) {
  reel_rates rates;
  TRY(bench_go_on(self->bench, error));
  TRY(reel_time(self->reel, self->options, &rates, error));
  json_object_set_new(row, "kernel_per_second", json_real(rates.kernel));
  if (rates.through == 0) return LEVADA_OK;
  bool upward = rates.up > rates.down;
  json_object_set_new(row, "round_trip_per_second", json_real(rates.through));
  json_object_set_new(row, "bus_per_second", json_real(upward ? bus->up : bus->down));
  json_object_set_new(row, "bus_both_ways_per_second", json_real(bus->both));
  json_object_set_new(row, "bus_share", json_real(upward ? rates.up / bus->up : rates.down / bus->down));
  return LEVADA_OK;
}

// Without `device`, the planner chooses.
static levada_status add_row(trial *self, const bench_device *device, transfer scheme, levada_error *error) {
  const device_info *info = device ? device_describe(device->open) : NULL;
  const char *id = info ? info->id : "auto";
  TRY(aim(self, id, scheme, NULL, error));
  json_t *row =
      json_pack("{s:s, s:s, s:s, s:s, s:s?, s:s, s:I}", "kind", "convert", "name", self->task->from, "to",
                self->task->to, "device", id, "transfer", scheme == TRANSFER_AUTO ? NULL : transfer_name(scheme),
                "unit", "input bytes", "input_bytes", (json_int_t)self->size_bytes);
  if (info) json_object_set_new(row, "device_name", json_string(info->name));
  levada_error cause;
  levada_status status = time_runs(self, device ? device->open_seconds : 0, row, &cause);
  bool thorough = device && (self->bench->named || !bench_is_emulated(device));
  if (status == LEVADA_OK && thorough) status = time_transform(self, &device->bus, row, &cause);
  if (status == LEVADA_OK) return bench_report(self->bench, row, error);
  json_decref(row);
  return levada_fail(error, status, "%s on %s, by %s: %s", self->task->from, id, transfer_name(scheme), cause.message);
}

static levada_status add_rows(trial *self, levada_error *error) {
  bench *all = self->bench;
  const char *name = levada_settings_get(all->options, "transfer");
  transfer only = TRANSFER_AUTO;
  if (name) TRY(transfer_parse(name, &only, error));
  for (const bench_device *device = all->devices; device < all->devices + all->device_count; device++) {
    bool on_host = device_describe(device->open)->address.backend == DEVICE_CPU;
    if (on_host) TRY(add_row(self, device, TRANSFER_AUTO, error));
    if (on_host || !self->task->transform->sources) continue;
    bool late = bench_is_late(all, BENCH_CONVERSIONS_SECONDS);
    if (late) bench_leave_out(all, device, self->task->from);
    transfer wanted = only == TRANSFER_AUTO && !all->named && bench_is_emulated(device) ? TRANSFER_PINNED : only;
    for (transfer scheme = TRANSFER_COPY; !late && scheme < TRANSFER_COUNT; scheme++)
      if (wanted == TRANSFER_AUTO || wanted == scheme) TRY(add_row(self, device, scheme, error));
  }
  return all->narrowed ? LEVADA_OK : add_row(self, NULL, TRANSFER_AUTO, error);
}

levada_status bench_conversion(bench *self, const convert_task *task, levada_error *error) {
  char name[32];
  snprintf(name, sizeof name, "out%.*s", (int)strcspn(task->to_endings, "|"), task->to_endings);
  trial one = {self, task, file_join(self->folder, "in"), file_join(self->folder, name)};
  levada_status status = one.in && one.out ? prepare(&one, error) : fail_memory(error, "a benchmark");
  if (status == LEVADA_OK)
    status = add_rows(&one, error);
  else if (!self->named && error && library_is_missing(error))
    status = bench_note(self, error, "%s is absent: %s", task->from, error->message);
  if (one.in) unlink(one.in);
  reel_destroy(one.reel);
  levada_settings_destroy(one.options);
  json_decref(one.report);
  free(one.in);
  free(one.out);
  return status;
}
