#include "engine/device/loop.h"

#include "engine/base/error.h"
#include "engine/device/backend.h"

#include <stdlib.h>

struct device_loop {
  device_recording *lap;
  levada_memory condition;
};

levada_status device_loop_create(levada_device *device, device_lap *lap, void *context, levada_memory condition,
                                 device_loop **out_loop, levada_error *error) {
  *out_loop = NULL;
  TRY(device_check_memory(device, condition, sizeof(uint32_t), "a loop's condition", error));
  device_loop *loop = calloc(1, sizeof *loop);
  if (!loop) return fail_memory(error, "a loop");
  loop->condition = condition;
  levada_status status = device_record_begin(device, error);
  if (status == LEVADA_OK) {
    status = lap(context, error);
    levada_status ended = device_record_end(device, &loop->lap, status == LEVADA_OK ? error : NULL);
    if (status == LEVADA_OK) status = ended;
  }
  if (status == LEVADA_OK)
    *out_loop = loop;
  else
    device_loop_destroy(loop);
  return status;
}

void device_loop_destroy(device_loop *loop) {
  if (loop) device_recording_destroy(loop->lap);
  free(loop);
}

levada_status device_loop_run(device_loop *loop, levada_error *error) {
  for (uint32_t again = 1; again;) {
    TRY(device_replay(loop->lap, error));
    TRY(levada_memory_read(&again, loop->condition, sizeof again, error));
  }
  return LEVADA_OK;
}
