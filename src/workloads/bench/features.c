// Each feature on against off, on each accelerator and each application that uses it.
#include "engine/base/error.h"
#include "workloads/bench/applications.h"

#include <math.h>

enum { COPIES = 8 };

// A device that cannot reach a ring shares memory only within a stage, and so only for small tokens.
#define STAGE_INPUT_BYTES (128.0 * 1024)

// The engine supplies these two, so every application uses them, and they bear on the whole job's time.
static bool is_engines(device_feature feature) { return feature == FEATURE_QUEUES || feature == FEATURE_SHARED_MEMORY; }

// Null past the last.
static const science_app *user_at(const science_app *const *apps, device_feature feature, size_t index) {
  for (; *apps; apps++)
    if ((is_engines(feature) || (*apps)->features >> feature & 1) && index-- == 0) return *apps;
  return NULL;
}

// Queues and loops matter where a problem is too small to fill the device, so they are timed on such a one.
static levada_status pose(const bench *self, device_feature feature, attempt *what, levada_error *error) {
  bool staged = feature == FEATURE_SHARED_MEMORY && device_describe(what->device->open)->reach == REACH_MAPPED;
  TRY(attempt_fit(self, what, staged ? STAGE_INPUT_BYTES : BENCH_INPUT_BYTES, error));
  double most = feature == FEATURE_QUEUES ? (bench_is_emulated(what->device) ? 1.0 / 64 : 1.0 / 8) : 1;
  if (self->scale == 0 && (is_engines(feature) || feature == FEATURE_DEVICE_LAUNCH))
    what->scale = fmin(what->scale, most);
  what->copies = feature == FEATURE_QUEUES ? COPIES : 1;
  what->transfer = feature == FEATURE_SHARED_MEMORY ? "shared" : NULL;
  return LEVADA_OK;
}

static levada_status compare(bench *self, device_feature feature, attempt what, json_t *rows, levada_error *error) {
  trial_result on, off;
  TRY(pose(self, feature, &what, error));
  what.on = 1U << feature;
  TRY(attempt_run(self, &what, &on, error));
  what.off = 1U << feature;
  TRY(attempt_run(self, &what, &off, error));
  if (on.seconds == 0 || off.seconds == 0) return LEVADA_OK;
  bool whole = is_engines(feature);
  double on_seconds = fmax(whole ? on.seconds : on.actor_seconds, 1e-9),
         off_seconds = fmax(whole ? off.seconds : off.actor_seconds, 1e-9);
  json_t *row = bench_row("feature", what.device);
  bench_add(&row, json_pack("{s:s, s:b, s:s, s:f, s:I, s:s}", "feature", feature_name(feature), "present", true, "name",
                            what.app->type.name, "scale", what.scale, "copies", (json_int_t)what.copies, "timed",
                            whole ? "job" : "kernel"));
  bench_add(&row, json_pack("{s:f, s:f, s:f, s:s, s:f, s:f}", "on_seconds", on_seconds, "off_seconds", off_seconds,
                            "gain", off_seconds / on_seconds, "check", what.app->error_name, "on_error", on.error,
                            "off_error", off.error));
  return json_array_append_new(rows, row) == 0 ? LEVADA_OK : fail_memory(error, "a benchmark's row");
}

typedef json_t *table[BENCH_MOST_DEVICES][FEATURE_COUNT];

// Takes the application of that turn for each feature, so that a run that must stop early has some of each.
static levada_status take_turn(bench *self, const science_app *const *apps, size_t turn, table rows,
                               levada_error *error) {
  for (size_t d = 0; d < self->device_count; d++)
    for (device_feature feature = 0; feature < FEATURE_COUNT; feature++) {
      attempt what = {user_at(apps, feature, turn), &self->devices[d]};
      if (!what.app || !device_offers(what.device->open, feature)) continue;
      if (!rows[d][feature]) rows[d][feature] = json_array();
      if (bench_is_late(self, BENCH_FEATURES_SECONDS))
        bench_leave_out(self, what.device, feature_name(feature));
      else
        TRY(compare(self, feature, what, rows[d][feature], error));
    }
  return LEVADA_OK;
}

static levada_status report(const bench *self, const bench_device *device, json_t *const *rows, levada_error *error) {
  if (device_describe(device->open)->address.backend == DEVICE_CPU) return LEVADA_OK;
  for (device_feature feature = 0; feature < FEATURE_COUNT; feature++) {
    for (size_t i = 0; i < json_array_size(rows[feature]); i++)
      TRY(bench_report(self, json_incref(json_array_get(rows[feature], i)), error));
    if (device_offers(device->open, feature)) continue;
    json_t *row = bench_row("feature", device);
    bench_add(&row, json_pack("{s:s, s:b, s:n}", "feature", feature_name(feature), "present", false, "name"));
    TRY(bench_report(self, row, error));
  }
  return LEVADA_OK;
}

levada_status bench_features(bench *self, const science_app *const *apps, levada_error *error) {
  if (self->device_count == 1 && device_describe(self->devices->open)->address.backend == DEVICE_CPU)
    return bench_note(self, error, "no feature was timed: they belong to accelerators, and this run has only the CPU");
  table rows = {{0}};
  levada_status status = LEVADA_OK;
  for (size_t turn = 0; status == LEVADA_OK && apps[turn]; turn++) status = take_turn(self, apps, turn, rows, error);
  for (size_t d = 0; d < self->device_count; d++) {
    if (status == LEVADA_OK) status = report(self, &self->devices[d], rows[d], error);
    for (device_feature feature = 0; feature < FEATURE_COUNT; feature++) json_decref(rows[d][feature]);
  }
  return status;
}
