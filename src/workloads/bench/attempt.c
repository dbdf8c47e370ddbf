// Sizing, running and remembering the trials of the science actors.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "engine/plan/plan.h"
#include "workloads/bench/applications.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_SCALE (1.0 / 64)
#define PILOT_SCALE 0.25
#define QUICK_SCALE 8 // The most in a run of everything: making and judging a problem takes one core.

enum { SEED = 1, LARGE_GPU_UNITS = 64 };

struct bench_memory {
  struct bench_memory *next;
  attempt what; // With every feature either on or off.
  trial_result result;
};

levada_status attempt_fit(const bench *self, attempt *what, double most_bytes, levada_error *error) {
  const device_info *info = device_describe(what->device->open);
  if (self->scale > 0) {
    what->scale = self->scale;
    return LEVADA_OK;
  }
  what->scale = bench_is_emulated(what->device)       ? 1.0 / 16
                : info->address.backend == DEVICE_CPU ? fmin((double)self->threads, 64)
                : info->units >= LARGE_GPU_UNITS      ? 64
                                                      : 8;
  if (!self->named) what->scale = fmin(what->scale, QUICK_SCALE);
  // An input grows no faster than the work on it.
  science_sample pilot;
  double small = fmin(what->scale, PILOT_SCALE);
  levada_status status = science_sample_init(&pilot, what->app, small, SEED, error);
  size_t size_bytes = 0;
  if (status == LEVADA_OK) shape_bytes(&pilot.in.form.shape, &size_bytes);
  science_sample_deinit(&pilot);
  while (what->scale >= 2 * LEAST_SCALE && (double)size_bytes * what->scale / small > most_bytes) what->scale /= 2;
  return status;
}

static levada_status make_options(const bench *self, const attempt *what, levada_settings **out_options,
                                  levada_error *error) {
  TRY(bench_options(self, what->device, out_options, error));
  if (what->transfer) TRY(levada_settings_set(*out_options, "transfer", what->transfer, error));
  for (device_feature feature = 0; feature < FEATURE_COUNT; feature++) {
    char key[48];
    snprintf(key, sizeof key, PLAN_FEATURE_PREFIX "%s", feature_name(feature));
    TRY(levada_settings_set(*out_options, key, what->on >> feature & 1 ? "on" : "off", error));
  }
  return LEVADA_OK;
}

// A GPU's passes are short, and so cheap and noisy.
static size_t count_repeats(const bench *self, const attempt *what) {
  if (self->trial_repeats) return self->trial_repeats;
  if (strcmp(device_describe(what->device->open)->kind, "cpu") == 0) return 5;
  return what->scale <= 1 && self->named ? 31 : 7;
}

static levada_status try_once(const bench *self, const attempt *what, trial_result *result, levada_error *error) {
  science_sample sample;
  levada_settings *options = NULL;
  levada_status status = science_sample_init(&sample, what->app, what->scale, SEED, error);
  if (status == LEVADA_OK) status = make_options(self, what, &options, error);
  if (status == LEVADA_OK)
    status = science_trial(&(trial_request){what->app, &sample, options, what->copies, count_repeats(self, what)},
                           result, error);
  levada_settings_destroy(options);
  science_sample_deinit(&sample);
  return status;
}

static levada_status explain(bench *self, const attempt *what, const levada_error *cause, levada_error *error) {
  const device_info *info = device_describe(what->device->open);
  text subject = {0};
  text_append(&subject, "%s on %s", what->app->type.name, info->id);
  for (device_feature feature = 0; feature < FEATURE_COUNT; feature++)
    if ((what->on ^ FEATURES_USUAL) >> feature & 1)
      text_append(&subject, ", with %s %s", feature_name(feature), what->on >> feature & 1 ? "on" : "off");
  if (what->transfer) text_append(&subject, ", by %s", what->transfer);
  levada_error whole;
  levada_fail(&whole, cause->status, "%s: %s", subject.data ? subject.data : "a trial", cause->message);
  text_deinit(&subject);
  bool lacks = cause->status == LEVADA_NO_MEMORY || (info->address.backend != DEVICE_CPU && !info->doubles);
  if (cause->status == LEVADA_FAILED && self->fault.status == LEVADA_OK) self->fault = whole;
  if (cause->status == LEVADA_FAILED || lacks) return bench_note(self, error, "%s", whole.message);
  return levada_fail(error, whole.status, "%s", whole.message);
}

static bool is_same(const attempt *a, const attempt *b) {
  return a->app == b->app && a->device == b->device && a->scale == b->scale && a->copies == b->copies &&
         a->on == b->on && a->transfer == b->transfer;
}

levada_status attempt_run(bench *self, const attempt *what, trial_result *out_result, levada_error *error) {
  attempt settled = *what;
  settled.on = (self->features | what->on) & ~what->off;
  settled.off = FEATURES_ALL & ~settled.on;
  struct bench_memory *kept = self->trials;
  while (kept && !is_same(&kept->what, &settled)) kept = kept->next;
  if (!kept) {
    TRY(bench_go_on(self, error));
    kept = calloc(1, sizeof *kept);
    if (!kept) return fail_memory(error, "a benchmark");
    *kept = (struct bench_memory){self->trials, settled};
    self->trials = kept;
    levada_error cause;
    if (try_once(self, &settled, &kept->result, &cause) != LEVADA_OK) {
      kept->result.seconds = 0;
      TRY(explain(self, &settled, &cause, error));
    }
  }
  *out_result = kept->result;
  return LEVADA_OK;
}

void bench_forget_trials(bench *self) {
  while (self->trials) {
    struct bench_memory *kept = self->trials;
    self->trials = kept->next;
    free(kept);
  }
}
