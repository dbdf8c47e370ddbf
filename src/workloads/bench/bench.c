// Choosing the benchmarks and the devices.
#include "workloads/bench/bench.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/settings.h"
#include "engine/plan/plan.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const levada_setting known_settings[] = {{"size", "64e6"}, {"repeats", "3"}, {0}};
static const levada_setting known_options[] = {{"device"}, {"transfer"}, {"threads"}, {0}};

static levada_status tell(const bench *self, const char *json, levada_error *error) {
  if (self->visit(self->context, json)) return LEVADA_OK;
  return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
}

levada_status bench_go_on(const bench *self, levada_error *error) { return tell(self, NULL, error); }

levada_status bench_report(const bench *self, json_t *row, levada_error *error) {
  if (row && !json_object_get(row, "kind")) json_object_set_new(row, "kind", json_string("workload"));
  char *json = row ? json_dumps(row, JSON_REAL_PRECISION(6)) : NULL;
  json_decref(row);
  if (!json) return fail_memory(error, "a benchmark's row");
  levada_status status = tell(self, json, error);
  free(json);
  return status;
}

levada_status bench_note(const bench *self, levada_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  json_t *words = json_vsprintf(format, arguments);
  va_end(arguments);
  return bench_report(self, json_pack("{s:s, s:o}", "kind", "note", "text", words), error);
}

levada_status bench_options(const bench *self, const bench_device *device, levada_settings **out_options,
                            levada_error *error) {
  TRY(settings_without(self->options, (const char *[]){NULL}, out_options, error));
  return levada_settings_set(*out_options, "device", device_describe(device->open)->id, error);
}

bool bench_is_emulated(const bench_device *device) {
  const device_info *info = device_describe(device->open);
  return info->address.backend != DEVICE_CPU && strcmp(info->kind, "cpu") == 0;
}

static bool is_called(const convert_task *task, const char *name) {
  return !name || strcasecmp(name, "convert") == 0 || strcasecmp(name, task->from) == 0 ||
         strcasecmp(name, task->transform->type.name) == 0;
}

static levada_status check_name(const char *name, levada_error *error) {
  text all = {0};
  const convert_task *task = NULL;
  for (size_t i = 0; (task = convert_task_at(i)) && !is_called(task, name); i++) text_append(&all, ", %s", task->from);
  if (!task) levada_fail(error, LEVADA_INVALID, "no benchmark is named '%.60s': expected convert%s", name, all.data);
  text_deinit(&all);
  return task ? LEVADA_OK : LEVADA_INVALID;
}

static levada_status take_arguments(bench *self, const levada_settings *settings, levada_error *error) {
  levada_settings *all = NULL, *options = NULL;
  int64_t size = 0, repeats = 0, threads = 0;
  transfer scheme = TRANSFER_AUTO;
  levada_status status = settings_resolve(known_settings, settings, "a benchmark", &all, error);
  if (status == LEVADA_OK) status = settings_resolve(known_options, self->options, "a benchmark", &options, error);
  if (status == LEVADA_OK) status = levada_settings_integer(all, "size", 1000, INT64_C(100000000000), &size, error);
  if (status == LEVADA_OK) status = levada_settings_integer(all, "repeats", 1, BENCH_MOST_REPEATS, &repeats, error);
  if (status == LEVADA_OK && levada_settings_get(options, "threads"))
    status = levada_settings_integer(options, "threads", 1, INT32_MAX, &threads, error);
  if (status == LEVADA_OK && levada_settings_get(options, "transfer"))
    status = transfer_parse(levada_settings_get(options, "transfer"), &scheme, error);
  levada_settings_destroy(all);
  levada_settings_destroy(options);
  self->size_bytes = (uint64_t)size;
  self->repeats = (size_t)repeats;
  return status;
}

static levada_status open_device(bench *self, device_address address, uint64_t driver_ns, levada_error *error) {
  bench_device *added = &self->devices[self->device_count];
  uint64_t begin_ns = clock_ns();
  TRY(device_open(address, &added->open, error));
  self->device_count++;
  added->open_seconds = (double)(driver_ns + clock_ns() - begin_ns) / 1e9;
  return address.backend == DEVICE_CPU ? LEVADA_OK : bus_measure(address, &added->bus, error);
}

static levada_status open_devices(bench *self, levada_error *error) {
  const char *id = levada_settings_get(self->options, "device");
  device_address address = {DEVICE_CPU};
  self->narrowed = id && strcmp(id, "auto") != 0;
  if (self->narrowed) TRY(device_parse(id, &address, error));
  TRY(open_device(self, address, 0, error));
  for (address.backend = DEVICE_CUDA; !self->narrowed && address.backend <= DEVICE_OPENCL; address.backend++) {
    unsigned count = 0;
    uint64_t begin_ns = clock_ns();
    TRY(device_count(address.backend, &count, error));
    uint64_t driver_ns = clock_ns() - begin_ns;
    for (address.index = 0; address.index < count && self->device_count < BENCH_MOST_DEVICES; address.index++)
      TRY(open_device(self, address, driver_ns, error));
  }
  return LEVADA_OK;
}

// Files in memory leave the disk out of the times.
static levada_status run_in_folder(bench *self, const char *name, levada_error *error) {
  const char *parent = getenv("TMPDIR");
  if (!parent || !*parent) parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
  char *folder = file_join(parent, "levada-bench-XXXXXX");
  if (!folder) return fail_memory(error, "a folder");
  self->folder = mkdtemp(folder);
  levada_status status = self->folder ? LEVADA_OK : fail_io(error, "make a folder in", parent, errno);
  const convert_task *task = NULL;
  for (size_t i = 0; status == LEVADA_OK && (task = convert_task_at(i)); i++)
    if (is_called(task, name)) status = bench_conversion(self, task, error);
  if (self->folder) rmdir(folder);
  free(folder);
  return status;
}

levada_status levada_bench(const char *name, const levada_settings *settings, const levada_settings *options,
                           levada_bench_visitor *visit, void *context, levada_error *error) {
  bench self = {.named = name != NULL, .options = options, .visit = visit, .context = context};
  TRY(check_name(name, error));
  TRY(take_arguments(&self, settings, error));
  if (!visit) return LEVADA_OK;
  levada_status status = open_devices(&self, error);
  if (status == LEVADA_OK) status = run_in_folder(&self, name, error);
  for (size_t d = 0; d < self.device_count; d++) device_close(self.devices[d].open);
  return status;
}
