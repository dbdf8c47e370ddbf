// Events and waiting.
#include "engine/base/clock.h"
#include "engine/base/sizes.h"
#include "engine/device/opencl/opencl.h"

#include <stdlib.h>

// An OpenCL event happens once, so each mark replaces the marker, perhaps while another thread reads it.
typedef struct opencl_event {
  pthread_mutex_t lock;
  cl_event marker;
} opencl_event;

// NVIDIA's clWaitForEvents keeps a core busy however long it takes, so it is called only once the work is over.
static levada_status await(const opencl_queue *queue, cl_event marker, levada_error *error) {
  for (uint64_t start = clock_ns(); !queue->is_host;) {
    cl_int state = CL_QUEUED;
    TRY(OPENCL_CALL(error, GetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    if (state <= CL_COMPLETE) break;
    uint64_t waited_ns = clock_ns() - start;
    if (waited_ns > SPIN_NS) nanosleep(&(struct timespec){.tv_nsec = (long)size_min(waited_ns / 64, 1000000)}, NULL);
  }
  return OPENCL_CALL(error, WaitForEvents, 1, &marker);
}

static levada_status enqueue_marker(const opencl_queue *queue, cl_event *out_marker, levada_error *error) {
  TRY(OPENCL_CALL(error, EnqueueMarkerWithWaitList, queue->handle, 0, NULL, out_marker));
  levada_status status = OPENCL_CALL(error, Flush, queue->handle);
  if (status != LEVADA_OK) opencl.ReleaseEvent(*out_marker);
  return status;
}

levada_status opencl_wait(levada_device *device, levada_error *error) {
  const opencl_queue *queue = opencl_queue_of(device);
  if (queue->is_host) return OPENCL_CALL(error, Finish, queue->handle);
  cl_event marker = NULL;
  TRY(enqueue_marker(queue, &marker, error));
  levada_status status = await(queue, marker, error);
  opencl.ReleaseEvent(marker);
  return status;
}

static levada_status create(device_event *event, levada_error *error) {
  if (event->timed) TRY(opencl_start_profiling(event->device, error));
  opencl_event *own = event->native = malloc(sizeof *own);
  if (!own) return fail_memory(error, "an event");
  *own = (opencl_event){.lock = PTHREAD_MUTEX_INITIALIZER};
  return LEVADA_OK;
}

static void release(device_event *event) {
  opencl_event *own = event->native;
  if (own->marker) opencl.ReleaseEvent(own->marker);
  pthread_mutex_destroy(&own->lock);
  free(own);
}

static levada_status mark(device_event *event, levada_error *error) {
  opencl_event *own = event->native;
  cl_event marker = NULL;
  TRY(enqueue_marker(opencl_queue_of(event->device), &marker, error));
  pthread_mutex_lock(&own->lock);
  if (own->marker) opencl.ReleaseEvent(own->marker);
  own->marker = marker;
  pthread_mutex_unlock(&own->lock);
  return LEVADA_OK;
}

static cl_event retain_marker(device_event *event) {
  opencl_event *own = event->native;
  pthread_mutex_lock(&own->lock);
  cl_event marker = own->marker;
  opencl.RetainEvent(marker);
  pthread_mutex_unlock(&own->lock);
  return marker;
}

static levada_status wait_for(device_event *event, levada_error *error) {
  cl_event marker = retain_marker(event);
  levada_status status = await(opencl_queue_of(event->device), marker, error);
  opencl.ReleaseEvent(marker);
  return status;
}

// Only a wait is sure to make the work's results visible, and to report its failure.
static levada_status passed(device_event *event, bool *out_passed, levada_error *error) {
  cl_event marker = retain_marker(event);
  cl_int state = CL_QUEUED;
  levada_status status =
      OPENCL_CALL(error, GetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  *out_passed = state <= CL_COMPLETE;
  if (*out_passed) status = OPENCL_CALL(error, WaitForEvents, 1, &marker);
  opencl.ReleaseEvent(marker);
  return status;
}

static levada_status follow(levada_device *device, device_event *event, levada_error *error) {
  cl_event marker = retain_marker(event);
  levada_status status =
      OPENCL_CALL(error, EnqueueBarrierWithWaitList, opencl_queue_of(device)->handle, 1, &marker, NULL);
  opencl.ReleaseEvent(marker);
  return status;
}

static levada_status time_of(device_event *event, cl_ulong *out_ns, levada_error *error) {
  cl_event marker = retain_marker(event);
  levada_status status =
      OPENCL_CALL(error, GetEventProfilingInfo, marker, CL_PROFILING_COMMAND_END, sizeof *out_ns, out_ns, NULL);
  opencl.ReleaseEvent(marker);
  return status;
}

static levada_status elapsed(device_event *from, device_event *to, uint64_t *out_ns, levada_error *error) {
  cl_ulong start = 0, end = 0;
  TRY(time_of(from, &start, error));
  TRY(time_of(to, &end, error));
  *out_ns = end > start ? end - start : 0;
  return LEVADA_OK;
}

const event_ops opencl_event_ops = {create, release, mark, wait_for, passed, follow, elapsed};
