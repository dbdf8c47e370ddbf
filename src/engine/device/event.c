#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/device/backend.h"

#include <stdlib.h>

levada_status device_event_create(levada_device *device, bool timed, device_event **out_event, levada_error *error) {
  *out_event = NULL;
  device_event *event = calloc(1, sizeof *event);
  if (!event) return fail_memory(error, "an event");
  event->device = device_retain(device);
  event->timed = timed;
  levada_status status = device->ops->events ? device->ops->events->create(event, error) : LEVADA_OK;
  if (status == LEVADA_OK)
    *out_event = event;
  else
    device_event_destroy(event);
  return status;
}

void device_event_destroy(device_event *event) {
  if (!event) return;
  if (event->native) event->device->ops->events->release(event);
  device_close(event->device);
  free(event);
}

levada_status device_event_mark(device_event *event, levada_error *error) {
  TRY(device_check_running(event->device, "mark an event", error));
  if (event->native)
    TRY(event->device->ops->events->mark(event, error));
  else if (event->timed)
    atomic_store_explicit(&event->time_ns, clock_ns(), memory_order_relaxed);
  atomic_store_explicit(&event->marked, true, memory_order_release);
  return LEVADA_OK;
}

static bool is_marked(device_event *event) { return atomic_load_explicit(&event->marked, memory_order_acquire); }

levada_status device_event_wait(device_event *event, levada_error *error) {
  return is_marked(event) && event->native ? event->device->ops->events->wait(event, error) : LEVADA_OK;
}

levada_status device_event_passed(device_event *event, bool *out_passed, levada_error *error) {
  *out_passed = true;
  return is_marked(event) && event->native ? event->device->ops->events->passed(event, out_passed, error) : LEVADA_OK;
}

levada_status device_follow(levada_device *device, device_event *event, levada_error *error) {
  TRY(device_check_running(device, "follow an event", error));
  if (!device_same(device, event->device))
    return levada_fail(error, LEVADA_INVALID, "%s cannot follow an event of %s", device->info.id,
                       event->device->info.id);
  return is_marked(event) && event->native ? device->ops->events->follow(device, event, error) : LEVADA_OK;
}

levada_status device_event_elapsed(device_event *from, device_event *to, uint64_t *out_ns, levada_error *error) {
  *out_ns = 0;
  if (!from->timed || !to->timed || !is_marked(from) || !is_marked(to) || !device_same(from->device, to->device))
    return levada_fail(error, LEVADA_INVALID, "elapsed time needs two timed and marked events of one device");
  if (from->native) return from->device->ops->events->elapsed(from, to, out_ns, error);
  uint64_t start = atomic_load(&from->time_ns), end = atomic_load(&to->time_ns);
  *out_ns = end > start ? end - start : 0;
  return LEVADA_OK;
}
