// Events and waiting. A wait asks the driver over and over for SPIN_NS, and then sleeps on a blocking event.
#include "engine/base/clock.h"
#include "engine/device/cuda/cuda_backend.h"

levada_status cuda_wait(levada_device *device, levada_error *error) {
  const cuda_queue *queue = cuda_enter(device);
  for (uint64_t start = clock_ns(); clock_ns() - start < SPIN_NS;) {
    CUresult code = cuda.StreamQuery(queue->stream);
    if (code != CUDA_ERROR_NOT_READY) return cuda_check(code, "queued work", error);
  }
  TRY(CUDA_CALL(error, EventRecord, queue->alarm, queue->stream));
  return cuda_check(cuda.EventSynchronize(queue->alarm), "queued work", error);
}

static levada_status create(device_event *event, levada_error *error) {
  cuda_enter(event->device);
  CUevent handle = NULL;
  TRY(CUDA_CALL(error, EventCreate, &handle, CU_EVENT_BLOCKING_SYNC | (event->timed ? 0 : CU_EVENT_DISABLE_TIMING)));
  event->native = handle;
  return LEVADA_OK;
}

static void release(device_event *event) {
  cuda_enter(event->device);
  cuda.EventDestroy(event->native);
}

static levada_status mark(device_event *event, levada_error *error) {
  return CUDA_CALL(error, EventRecord, event->native, cuda_enter(event->device)->stream);
}

static levada_status wait_for(device_event *event, levada_error *error) {
  cuda_enter(event->device);
  for (uint64_t start = clock_ns(); clock_ns() - start < SPIN_NS;) {
    CUresult code = cuda.EventQuery(event->native);
    if (code != CUDA_ERROR_NOT_READY) return cuda_check(code, "queued work", error);
  }
  return cuda_check(cuda.EventSynchronize(event->native), "queued work", error);
}

static levada_status passed(device_event *event, bool *out_passed, levada_error *error) {
  cuda_enter(event->device);
  CUresult code = cuda.EventQuery(event->native);
  *out_passed = code == CUDA_SUCCESS;
  return code == CUDA_ERROR_NOT_READY ? LEVADA_OK : cuda_check(code, "queued work", error);
}

static levada_status follow(levada_device *device, device_event *event, levada_error *error) {
  return CUDA_CALL(error, StreamWaitEvent, cuda_enter(device)->stream, event->native, 0);
}

static levada_status elapsed(device_event *from, device_event *to, uint64_t *out_ns, levada_error *error) {
  cuda_enter(from->device);
  float milliseconds = 0;
  TRY(CUDA_CALL(error, EventElapsedTime, &milliseconds, from->native, to->native));
  *out_ns = milliseconds > 0 ? (uint64_t)(milliseconds * 1e6) : 0;
  return LEVADA_OK;
}

const event_ops cuda_event_ops = {create, release, mark, wait_for, passed, follow, elapsed};
