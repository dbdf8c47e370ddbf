// The devices' peaks, and each science actor's share of the one that bounds it.
#include "engine/base/error.h"
#include "workloads/bench/applications.h"

#include <math.h>

static levada_status report_device(bench *self, const bench_device *device, levada_error *error) {
  const device_info *info = device_describe(device->open);
  json_t *features = json_array();
  for (device_feature feature = 0; feature < FEATURE_COUNT; feature++)
    if (device_offers(device->open, feature)) json_array_append_new(features, json_string(feature_name(feature)));
  json_t *row = bench_row("device", device);
  bench_add(&row, json_pack("{s:f, s:f, s:o, s:o}", "bytes_per_second", device->peaks.bytes, "float32_per_second",
                            device->peaks.float32, "float64_per_second",
                            info->doubles || info->address.backend == DEVICE_CPU ? json_real(device->peaks.float64)
                                                                                 : json_null(),
                            "features", features));
  return bench_report(self, row, error);
}

// An accelerator that runs on the host's cores has the host's peaks, which its own compiler would fall short of.
static levada_status measure_devices(bench *self, levada_error *error) {
  for (bench_device *device = self->devices; device < self->devices + self->device_count; device++) {
    const device_info *info = device_describe(device->open);
    bool emulated = bench_is_emulated(device);
    levada_error cause = {0};
    TRY(bench_go_on(self, error));
    if (emulated && device > self->devices && self->threads == cpu_cores())
      device->peaks = self->devices->peaks;
    else if (info->address.backend == DEVICE_CPU || emulated)
      peaks_of_host(emulated ? NULL : self->options, &device->peaks, &cause);
    else
      peaks_of_accelerator(device->open, &device->peaks, &cause);
    if (cause.status != LEVADA_OK)
      return levada_fail(error, cause.status, "the peaks of %s: %s", info->id, cause.message);
    TRY(report_device(self, device, error));
  }
  return LEVADA_OK;
}

static levada_status report(const bench *self, const attempt *what, const trial_result *result, levada_error *error) {
  const peaks *most = &what->device->peaks;
  const actor_work *work = &result->work;
  double kernel = fmax(result->actor_seconds, 1e-9),
         peak = work->doubles && most->float64 > 0 ? most->float64 : most->float32;
  double moving = work->bytes / most->bytes, computing = work->operations / peak;
  bool fast = self->features >> FEATURE_FAST_MATH & 1 && device_offers(what->device->open, FEATURE_FAST_MATH);
  json_t *row = bench_row("science", what->device);
  bench_add(&row,
            json_pack("{s:s, s:s, s:f, s:f, s:f, s:f, s:f}", "name", what->app->type.name, "unit", what->app->unit,
                      "items", result->items, "scale", what->scale, "per_second", result->items / result->seconds,
                      "seconds", result->seconds, "startup_seconds", result->startup_seconds));
  bench_add(&row, json_pack("{s:f, s:f, s:f, s:f, s:s, s:f}", "kernel_per_second", result->items / kernel,
                            "kernel_seconds", kernel, "bytes_per_second", work->bytes / kernel, "flops_per_second",
                            work->operations / kernel, "bound",
                            moving >= computing ? "memory"
                            : work->doubles     ? "float64"
                                                : "float32",
                            "share", fmax(moving, computing) / kernel));
  bench_add(&row, json_pack("{s:s, s:f, s:f}", "check", what->app->error_name, "error", result->error, "tolerance",
                            fast ? what->app->fast_tolerance : what->app->tolerance));
  return bench_report(self, row, error);
}

levada_status bench_science(bench *self, const science_app *app, levada_error *error) {
  if (self->devices->peaks.bytes == 0) TRY(measure_devices(self, error));
  for (const bench_device *device = self->devices; device < self->devices + self->device_count; device++) {
    if (bench_is_emulated(device) && bench_is_late(self, BENCH_SCIENCE_SECONDS)) {
      bench_leave_out(self, device, app->type.name);
      continue;
    }
    attempt what = {app, device, .copies = 1};
    trial_result result;
    TRY(attempt_fit(self, &what, BENCH_INPUT_BYTES, error));
    TRY(attempt_run(self, &what, &result, error));
    if (result.seconds > 0) TRY(report(self, &what, &result, error));
  }
  return LEVADA_OK;
}
