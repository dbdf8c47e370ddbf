// Making rows, and handing them to the visitor.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "workloads/bench/bench.h"
#include "workloads/flow/flow.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static levada_status tell(const bench *self, const char *json, levada_error *error) {
  if (self->visit(self->context, json)) return LEVADA_OK;
  return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
}

levada_status bench_go_on(const bench *self, levada_error *error) { return tell(self, NULL, error); }

json_t *bench_row(const char *kind, const bench_device *device) {
  const device_info *info = device_describe(device->open);
  return json_pack("{s:s, s:s, s:o}", "kind", kind, "device", info->id, "device_name", flow_json_text(info->name));
}

void bench_add(json_t **row, json_t *keys) {
  if (json_object_update_new(*row, keys) == 0) return;
  json_decref(*row);
  *row = NULL;
}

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
  char words[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words, sizeof words, format, arguments);
  va_end(arguments);
  return bench_report(self, json_pack("{s:s, s:o}", "kind", "note", "text", flow_json_text(words)), error);
}

bool bench_is_late(const bench *self, double seconds) {
  return !self->named && (double)(clock_ns() - self->begin_ns) > 1e9 * seconds;
}

void bench_leave_out(bench *self, const bench_device *device, const char *what) {
  text *list = &self->devices[device - self->devices].left_out;
  if (!list->length || !strstr(list->data, what)) text_append(list, "%s%s", list->length ? ", " : "", what);
}

levada_status bench_note_left_out(bench *self, const char *name, const char *how, levada_error *error) {
  for (bench_device *device = self->devices; device < self->devices + self->device_count; device++) {
    if (!device->left_out.length) continue;
    const char *id = device_describe(device->open)->id;
    TRY(bench_note(self, error, "for lack of time, %s left out %s%s; 'levada bench %s --device %s' has them", id, how,
                   device->left_out.data, name, id));
    device->left_out.length = 0;
  }
  return LEVADA_OK;
}
