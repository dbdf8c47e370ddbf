// A CUDA stream as a device, and its memory.
#include "engine/base/sizes.h"
#include "engine/device/cuda/cuda_backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PASSAGE_BYTES = 1 << 20 };

static levada_status read_attribute(const device_info *info, CUdevice_attribute attribute, size_t *out_value,
                                    levada_error *error) {
  CUdevice gpu = 0;
  int value = 0;
  TRY(CUDA_CALL(error, DeviceGet, &gpu, (int)info->address.index));
  TRY(CUDA_CALL(error, DeviceGetAttribute, &value, attribute, gpu));
  *out_value = (size_t)value;
  return LEVADA_OK;
}

static levada_status describe(device_info *info, levada_error *error) {
  CUdevice gpu = 0;
  size_t memory_bytes = 0;
  TRY(CUDA_CALL(error, DeviceGet, &gpu, (int)info->address.index));
  TRY(CUDA_CALL(error, DeviceGetName, info->name, (int)sizeof info->name - 1, gpu));
  TRY(CUDA_CALL(error, DeviceTotalMem, &memory_bytes, gpu));
  int version = 0;
  TRY(CUDA_CALL(error, DriverGetVersion, &version));
  snprintf(info->driver, sizeof info->driver, "%d", version);
  info->kind = "gpu";
  info->memory_bytes = memory_bytes;
  info->reach = REACH_ADOPTED;
  info->doubles = true;
  info->features = cuda_has_loops(version) ? FEATURES_ALL : FEATURES_ALL & ~(1U << FEATURE_DEVICE_LAUNCH);
  TRY(read_attribute(info, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->units, error));
  TRY(read_attribute(info, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->block_threads, error));
  return read_attribute(info, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &info->shared_bytes, error);
}

static levada_status open_queue(levada_device *device, levada_error *error) {
  cuda_queue *queue = device->native = calloc(1, sizeof *queue);
  if (!queue) return fail_memory(error, "a queue");
  size_t major = 0, minor = 0;
  TRY(read_attribute(&device->info, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, error));
  TRY(read_attribute(&device->info, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, error));
  queue->architecture = (unsigned)(10 * major + minor);
  device->info.clusters = major >= 9;
  size_t most_bytes = 0;
  TRY(read_attribute(&device->info, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &most_bytes, error));
  device->info.extended_shared_bytes = device->info.clusters ? most_bytes : 0;
  TRY(cuda_context_of(device->info.address.index, &queue->context, error));
  TRY(CUDA_CALL(error, CtxSetCurrent, queue->context));
  TRY(CUDA_CALL(error, StreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING));
  return CUDA_CALL(error, EventCreate, &queue->alarm, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
}

static void close_queue(levada_device *device) {
  cuda_queue *queue = device->native;
  if (queue && queue->stream) {
    cuda_enter(device);
    if (queue->alarm) {
      cuda_wait(device, NULL);
      cuda.EventDestroy(queue->alarm);
    }
    cuda_products_close(queue);
    if (queue->passage) cuda.MemFree(queue->passage);
    cuda.StreamDestroy(queue->stream);
  }
  free(queue);
}

static CUdeviceptr address_of(levada_memory memory) { return (uintptr_t)cuda_pointer(memory); }

static levada_status lock_pages(levada_buffer *buffer, levada_error *error) {
  if (buffer->adopted) {
    CUresult code = cuda.MemHostRegister(buffer->host, buffer->size_bytes,
                                         CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (code == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) return LEVADA_OK; // For all GPUs, by another.
    return cuda_check(code, "cuMemHostRegister", error);
  }
  void *host = NULL;
  TRY(CUDA_CALL(error, MemHostAlloc, &host, size_max(buffer->size_bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP));
  buffer->host = memset(host, 0, buffer->size_bytes);
  return LEVADA_OK;
}

static levada_status allocate(levada_buffer *buffer, levada_error *error) {
  const cuda_queue *queue = cuda_enter(buffer->device);
  size_t size_bytes = size_max(buffer->size_bytes, 1);
  CUdeviceptr address = 0;
  if (buffer->mapped) {
    TRY(lock_pages(buffer, error));
    TRY(CUDA_CALL(error, MemHostGetDevicePointer, &address, buffer->host, 0));
    buffer->native = (void *)(uintptr_t)address;
    return LEVADA_OK;
  }
  TRY(CUDA_CALL(error, MemAlloc, &address, size_bytes));
  buffer->native = (void *)(uintptr_t)address;
  TRY(CUDA_CALL(error, MemsetD8Async, address, 0, size_bytes, queue->stream));
  return cuda_wait(buffer->device, error);
}

static void release(levada_buffer *buffer) {
  cuda_enter(buffer->device);
  if (buffer->adopted)
    cuda.MemHostUnregister(buffer->host);
  else if (buffer->host)
    cuda.MemFreeHost(buffer->host);
  else if (buffer->native)
    cuda.MemFree((uintptr_t)buffer->native);
}

// Both wait first, because a copy of pageable memory would spin until the queue is empty.
static levada_status write_memory(levada_memory to, const void *from, size_t size_bytes, levada_error *error) {
  levada_device *device = to.buffer->device;
  TRY(cuda_wait(device, error));
  TRY(CUDA_CALL(error, MemcpyHtoDAsync, address_of(to), from, size_bytes, cuda_enter(device)->stream));
  return cuda_wait(device, error);
}

static levada_status read_memory(void *to, levada_memory from, size_t size_bytes, levada_error *error) {
  levada_device *device = from.buffer->device;
  TRY(cuda_wait(device, error));
  TRY(CUDA_CALL(error, MemcpyDtoHAsync, to, address_of(from), size_bytes, cuda_enter(device)->stream));
  return cuda_wait(device, error);
}

// The driver blocks the host for a copy between two host addresses, so those bytes pass through the GPU.
static levada_status copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error) {
  cuda_queue *queue = cuda_enter(device);
  if (!to.buffer->mapped || !from.buffer->mapped)
    return CUDA_CALL(error, MemcpyAsync, address_of(to), address_of(from), size_bytes, queue->stream);
  if (!queue->passage) TRY(CUDA_CALL(error, MemAlloc, &queue->passage, PASSAGE_BYTES));
  for (size_t done = 0; done < size_bytes; done += PASSAGE_BYTES) {
    size_t piece = size_min(size_bytes - done, PASSAGE_BYTES);
    TRY(CUDA_CALL(error, MemcpyAsync, queue->passage, address_of(from) + done, piece, queue->stream));
    TRY(CUDA_CALL(error, MemcpyAsync, address_of(to) + done, queue->passage, piece, queue->stream));
  }
  return LEVADA_OK;
}

static levada_status copy_rows(levada_device *device, levada_memory to, levada_memory from, device_rows rows,
                               levada_error *error) {
  const cuda_rows request = {
      {.type = CU_MEMORYTYPE_UNIFIED, .address = address_of(from), .pitch_bytes = rows.pitch_bytes},
      {.type = CU_MEMORYTYPE_UNIFIED, .address = address_of(to), .pitch_bytes = rows.pitch_bytes},
      rows.width_bytes,
      rows.count};
  cuda_queue *queue = cuda_enter(device);
  return CUDA_CALL(error, Memcpy2DAsync, &request, queue->stream);
}

const device_ops cuda_device_ops = {
    .count = cuda_count,
    .broken = cuda_is_installed,
    .describe = describe,
    .open = open_queue,
    .close = close_queue,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .copy = copy,
    .copy_rows = copy_rows,
    .wait = cuda_wait,
    .kernels = &cuda_kernel_ops,
    .events = &cuda_event_ops,
    .recordings = &cuda_recording_ops,
    .products = &cuda_product_ops,
    .loops = &cuda_loop_ops,
};
