// Record and replay, with a list of steps for the back ends that cannot record by themselves.
#include "engine/base/error.h"
#include "engine/device/backend.h"

#include <stdlib.h>

// A launch if `launch.kernel` is set, or else a copy.
typedef struct recorded_step {
  struct recorded_step *next;
  levada_memory to, from;
  size_t size_bytes;
  device_launch launch;
} recorded_step;

static recorded_step *append_step(device_recording *recording) {
  recorded_step *step = calloc(1, sizeof *step);
  if (!step) return NULL;
  *(recording->last ? &recording->last->next : &recording->first) = step;
  recording->last = step;
  return step;
}

levada_status recording_add_copy(device_recording *recording, levada_memory to, levada_memory from, size_t size_bytes,
                                 levada_error *error) {
  recorded_step *step = append_step(recording);
  if (!step) return fail_memory(error, "a recorded copy");
  step->to = to;
  step->from = from;
  step->size_bytes = size_bytes;
  return LEVADA_OK;
}

levada_status recording_add_launch(device_recording *recording, const device_launch *launch, levada_error *error) {
  device_launch own = *launch;
  const kernel_ops *kernels = recording->device->ops->kernels;
  TRY(kernels->prepare(&own, error));
  recorded_step *step = append_step(recording);
  if (!step) {
    kernels->release_prepared(own.prepared);
    return fail_memory(error, "a recorded launch");
  }
  step->launch = (device_launch){own.kernel, own.blocks, own.threads, .prepared = own.prepared};
  return LEVADA_OK;
}

levada_status device_record_begin(levada_device *device, levada_error *error) {
  TRY(device_check_running(device, "begin a recording", error));
  device_recording *recording = calloc(1, sizeof *recording);
  if (!recording) return fail_memory(error, "a recording");
  recording->device = device_retain(device);
  levada_status status = device->ops->recordings ? device->ops->recordings->begin(device, error) : LEVADA_OK;
  if (status == LEVADA_OK)
    device->recording = recording;
  else
    device_recording_destroy(recording);
  return status;
}

levada_status device_record_end(levada_device *device, device_recording **out_recording, levada_error *error) {
  *out_recording = NULL;
  device_recording *recording = device->recording;
  if (!recording) return levada_fail(error, LEVADA_INVALID, "%s is not recording", device->info.id);
  device->recording = NULL;
  levada_status status = device->ops->recordings ? device->ops->recordings->end(recording, error) : LEVADA_OK;
  if (status == LEVADA_OK)
    *out_recording = recording;
  else
    device_recording_destroy(recording);
  return status;
}

levada_status device_replay(device_recording *recording, levada_error *error) {
  levada_device *device = recording->device;
  const device_ops *ops = device->ops;
  TRY(device_check_running(device, "replay", error));
  if (ops->recordings) return ops->recordings->replay(recording, error);
  for (const recorded_step *step = recording->first; step; step = step->next)
    TRY(step->launch.kernel ? kernel_explain(step->launch.kernel, ops->kernels->launch(&step->launch, error), error)
                            : ops->copy(device, step->to, step->from, step->size_bytes, error));
  return LEVADA_OK;
}

void device_recording_destroy(device_recording *recording) {
  if (!recording) return;
  if (recording->native) recording->device->ops->recordings->release(recording);
  while (recording->first) {
    recorded_step *step = recording->first;
    recording->first = step->next;
    if (step->launch.prepared) recording->device->ops->kernels->release_prepared(step->launch.prepared);
    free(step);
  }
  device_close(recording->device);
  free(recording);
}
