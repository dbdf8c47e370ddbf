#include "workloads/bench/workload.h"

#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/settings.h"
#include "engine/run/planner/stopwatch.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>

// A run of everything begins none of these on an emulated device later than this, to leave time for the features.
enum { LATEST_EMULATED_SECONDS = (BENCH_SCIENCE_SECONDS + BENCH_FEATURES_SECONDS) / 2, MOST_OPEN_FOLDERS = 8 };

workload_path workload_file(const char *folder, const char *name) {
  workload_path path;
  if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text) *path.text = 0;
  return path;
}

levada_status workload_settings(const levada_settings *base, const char *const *pairs, levada_settings **out_settings,
                                levada_error *error) {
  TRY(settings_without(base, (const char *[]){NULL}, out_settings, error));
  for (; *pairs; pairs += 2) TRY(levada_settings_set(*out_settings, pairs[0], pairs[1], error));
  return LEVADA_OK;
}

static bool has_used(const json_t *report, const char *device) {
  const char *actor = NULL;
  json_t *place = NULL, *placement = json_object_get(json_object_get(report, "plan"), "placement");
  json_object_foreach(placement, actor,
                      place) if (json_is_string(place) && strcmp(json_string_value(place), device) == 0) return true;
  return false;
}

levada_status workload_run_flow(levada_flow *flow, const levada_settings *options, workload_times *out_times,
                                levada_error *error) {
  char *json = NULL;
  levada_status status = levada_flow_run(flow, options, &json, error);
  levada_flow_destroy(flow);
  json_t *report = json ? json_loads(json, 0, NULL) : NULL;
  free(json);
  if (status == LEVADA_OK && !report) status = fail_memory(error, "a report");
  if (status == LEVADA_OK && !has_used(report, levada_settings_get(options, "device")))
    status = levada_fail(error, LEVADA_FAILED, "none of its actors ran on that device");
  out_times->startup_seconds = json_number_value(json_object_get(report, "startup_seconds"));
  out_times->seconds = json_number_value(json_object_get(report, "seconds")) - out_times->startup_seconds;
  json_decref(report);
  return status;
}

static workload_size size_for(const bench_device *device) {
  if (bench_is_emulated(device)) return WORKLOAD_EMULATED;
  return device_describe(device->open)->address.backend == DEVICE_CPU ? WORKLOAD_CPU : WORKLOAD_GPU;
}

// The first run compiles, and is only checked.
static levada_status measure(const bench *self, const workload *what, void *state, const char *folder,
                             const levada_settings *options, size_t repeats, workload_times *out_median,
                             levada_error *error) {
  double seconds[BENCH_MOST_REPEATS + 1], startups[BENCH_MOST_REPEATS + 1];
  for (size_t i = 0; i <= repeats; i++) {
    TRY(bench_go_on(self, error));
    TRY(what->run(state, folder, options, out_median, error));
    seconds[i] = out_median->seconds;
    startups[i] = out_median->startup_seconds;
  }
  out_median->seconds = fmax(median_of(seconds + 1, repeats), 1e-9);
  out_median->startup_seconds = median_of(startups + 1, repeats);
  return LEVADA_OK;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
  (void)about, (void)kind, (void)place;
  remove(path);
  return 0;
}

// The other benchmarks still run after a wrong result.
static levada_status explain(bench *self, const char *name, const char *id, const levada_error *cause,
                             levada_error *error) {
  levada_error whole;
  levada_fail(&whole, cause->status, "%s on %s: %s", name, id, cause->message);
  if (whole.status != LEVADA_FAILED) return levada_fail(error, whole.status, "%s", whole.message);
  if (self->fault.status == LEVADA_OK) self->fault = whole;
  return bench_note(self, error, "%s", whole.message);
}

static levada_status report_device(bench *self, const workload *what, void *state, const bench_device *device,
                                   levada_error *error) {
  workload_path folder = workload_file(self->folder, what->name);
  const char *id = device_describe(device->open)->id;
  levada_settings *options = NULL;
  size_t repeats = bench_is_emulated(device) && !self->named ? 1 : self->repeats;
  workload_times times = {0};
  levada_error cause = {0};
  levada_status status = file_make_folders(folder.text, &cause);
  if (status == LEVADA_OK) status = bench_options(self, device, &options, &cause);
  if (status == LEVADA_OK) status = what->prepare(state, folder.text, size_for(device), &cause);
  if (status == LEVADA_OK) status = measure(self, what, state, folder.text, options, repeats, &times, &cause);
  levada_settings_destroy(options);
  nftw(folder.text, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  if (status != LEVADA_OK && what->is_absent && what->is_absent(&cause))
    return bench_note(self, error, "%s is absent on %s: %s", what->name, id, cause.message);
  if (status != LEVADA_OK) return explain(self, what->name, id, &cause, error);
  double startup = device->open_seconds + times.startup_seconds;
  json_t *row = bench_row("workload", device);
  bench_add(&row, json_pack("{s:s, s:s, s:f, s:f, s:f, s:s}", "name", what->name, "unit", what->unit, "per_second",
                            times.items / times.seconds, "seconds", startup + times.seconds, "startup_seconds", startup,
                            "check", what->check));
  return bench_report(self, row, error);
}

levada_status workload_report(bench *self, const workload *what, void *state, levada_error *error) {
  for (const bench_device *device = self->devices; device < self->devices + self->device_count; device++) {
    const char *id = device_describe(device->open)->id;
    if (bench_is_emulated(device) && bench_is_late(self, LATEST_EMULATED_SECONDS))
      TRY(bench_note(self, error, "for lack of time, %s left out %s; 'levada bench %s --device %s' has it", id,
                     what->name, what->name, id));
    else
      TRY(report_device(self, what, state, device, error));
  }
  return LEVADA_OK;
}
