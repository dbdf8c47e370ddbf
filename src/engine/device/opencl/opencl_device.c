// An OpenCL command queue as a device.
#include "engine/device/opencl/opencl.h"

#include <stdlib.h>
#include <string.h>

static levada_status describe(device_info *info, levada_error *error) {
  cl_device_id id = opencl_unit_at(info->address.index)->id;
  cl_device_type type = 0;
  cl_ulong memory_bytes = 0, shared_bytes = 0;
  cl_uint units = 0;
  TRY(OPENCL_CALL(error, GetDeviceInfo, id, CL_DEVICE_TYPE, sizeof type, &type, NULL));
  TRY(OPENCL_CALL(error, GetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory_bytes, &memory_bytes, NULL));
  TRY(OPENCL_CALL(error, GetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof shared_bytes, &shared_bytes, NULL));
  TRY(OPENCL_CALL(error, GetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
  TRY(OPENCL_CALL(error, GetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), &info->block_threads, NULL));
  opencl_device_text(id, CL_DEVICE_NAME, info->name, sizeof info->name);
  info->kind = type & CL_DEVICE_TYPE_GPU ? "gpu" : type & CL_DEVICE_TYPE_CPU ? "cpu" : "fpga";
  info->memory_bytes = memory_bytes;
  info->shared_bytes = shared_bytes;
  info->units = units;
  return LEVADA_OK;
}

static bool is_host(const levada_device *device, cl_device_id id) {
  const char *discrete = getenv("LEVADA_OPENCL_DISCRETE");
  if (discrete && strcmp(discrete, "1") == 0) return false;
  cl_bool unified = CL_FALSE;
  opencl.GetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL);
  return unified && strcmp(device->info.kind, "cpu") == 0;
}

static levada_status open_queue(levada_device *device, levada_error *error) {
  opencl_queue *queue = device->native = calloc(1, sizeof *queue);
  if (!queue) return fail_memory(error, "a queue");
  TRY(opencl_unit_open(device->info.address.index, &queue->unit, error));
  queue->is_host = is_host(device, queue->unit->id);
  cl_int code = CL_SUCCESS;
  queue->handle = opencl.CreateCommandQueue(queue->unit->context, queue->unit->id, CL_QUEUE_PROFILING_ENABLE, &code);
  return opencl_check(code, "clCreateCommandQueue", error);
}

static void close_queue(levada_device *device) {
  opencl_queue *queue = device->native;
  if (queue && queue->handle) {
    opencl.Finish(queue->handle);
    opencl.ReleaseCommandQueue(queue->handle);
  }
  free(queue);
}

const device_ops opencl_device_ops = {
    .count = opencl_count,
    .describe = describe,
    .open = open_queue,
    .close = close_queue,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .wait = opencl_wait,
    .kernels = &opencl_kernel_ops,
    .events = &opencl_event_ops,
};
