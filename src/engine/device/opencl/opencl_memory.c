// Buffers and copies. OpenCL 1.2 has no memory that host and device may use at once, so a mapped buffer is one of two
// things. On a device that is the host itself, kernels use the host's pages. Elsewhere it is staged: its content lives
// in pinned host memory, copies are queued reads and writes, and a kernel works on a copy that is merged back.
#include "engine/base/sizes.h"
#include "engine/device/opencl/opencl.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096 };

typedef struct opencl_buffer {
  cl_mem memory;
  cl_mem pinned;        // The rest only when staged.
  char *before, *after; // What a kernel was given, and what it left.
} opencl_buffer;

static bool is_staged(const levada_buffer *buffer) { return buffer && ((opencl_buffer *)buffer->native)->pinned; }

cl_mem opencl_memory_of(const levada_buffer *buffer) {
  return buffer ? ((opencl_buffer *)buffer->native)->memory : NULL;
}

static levada_status create_memory(const opencl_queue *queue, cl_mem_flags flags, size_t size_bytes, void *host,
                                   cl_mem *out_memory, levada_error *error) {
  cl_int code = CL_SUCCESS;
  *out_memory = opencl.CreateBuffer(queue->unit->context, CL_MEM_READ_WRITE | flags, size_bytes, host, &code);
  return opencl_check(code, "clCreateBuffer", error);
}

static levada_status allocate_shared(levada_buffer *buffer, size_t size_bytes, levada_error *error) {
  opencl_buffer *own = buffer->native;
  buffer->host = aligned_alloc(PAGE_BYTES, round_up(size_bytes, PAGE_BYTES));
  if (!buffer->host) return fail_memory(error, "its data");
  memset(buffer->host, 0, size_bytes);
  return create_memory(opencl_queue_of(buffer->device), CL_MEM_USE_HOST_PTR, size_bytes, buffer->host, &own->memory,
                       error);
}

static levada_status allocate_staged(levada_buffer *buffer, size_t size_bytes, levada_error *error) {
  const opencl_queue *queue = opencl_queue_of(buffer->device);
  opencl_buffer *own = buffer->native;
  TRY(create_memory(queue, CL_MEM_ALLOC_HOST_PTR, size_bytes, NULL, &own->pinned, error));
  TRY(create_memory(queue, 0, size_bytes, NULL, &own->memory, error));
  own->before = malloc(size_bytes);
  own->after = malloc(size_bytes);
  if (!own->before || !own->after) return fail_memory(error, "its copies");
  cl_int code = CL_SUCCESS;
  buffer->host = opencl.EnqueueMapBuffer(queue->handle, own->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size_bytes,
                                         0, NULL, NULL, &code);
  TRY(opencl_check(code, "clEnqueueMapBuffer", error));
  memset(buffer->host, 0, size_bytes);
  return LEVADA_OK;
}

levada_status opencl_allocate(levada_buffer *buffer, levada_error *error) {
  const opencl_queue *queue = opencl_queue_of(buffer->device);
  opencl_buffer *own = buffer->native = calloc(1, sizeof *own);
  if (!own) return fail_memory(error, "a buffer");
  size_t size_bytes = round_up(size_max(buffer->size_bytes, 1), BUFFER_ALIGNMENT);
  if (buffer->mapped)
    return queue->is_host ? allocate_shared(buffer, size_bytes, error) : allocate_staged(buffer, size_bytes, error);
  TRY(create_memory(queue, 0, size_bytes, NULL, &own->memory, error));
  static const cl_uint zero = 0;
  TRY(OPENCL_CALL(error, EnqueueFillBuffer, queue->handle, own->memory, &zero, sizeof zero, 0, size_bytes, 0, NULL,
                  NULL));
  return opencl_wait(buffer->device, error);
}

void opencl_release(levada_buffer *buffer) {
  opencl_buffer *own = buffer->native;
  if (!own) return;
  cl_command_queue queue = opencl_queue_of(buffer->device)->handle;
  if (own->pinned && buffer->host) opencl.EnqueueUnmapMemObject(queue, own->pinned, buffer->host, 0, NULL, NULL);
  if (buffer->host) opencl.Finish(queue); // The driver keeps its own memory alive for queued work, but not the host's.
  if (own->memory) opencl.ReleaseMemObject(own->memory);
  if (own->pinned)
    opencl.ReleaseMemObject(own->pinned);
  else
    free(buffer->host);
  free(own->before);
  free(own->after);
  free(own);
}

static levada_status upload(const levada_device *device, cl_mem to, size_t offset_bytes, const void *from,
                            size_t size_bytes, cl_bool blocking, levada_error *error) {
  return OPENCL_CALL(error, EnqueueWriteBuffer, opencl_queue_of(device)->handle, to, blocking, offset_bytes, size_bytes,
                     from, 0, NULL, NULL);
}

static levada_status download(const levada_device *device, void *to, cl_mem from, size_t offset_bytes,
                              size_t size_bytes, cl_bool blocking, levada_error *error) {
  return OPENCL_CALL(error, EnqueueReadBuffer, opencl_queue_of(device)->handle, from, blocking, offset_bytes,
                     size_bytes, to, 0, NULL, NULL);
}

levada_status opencl_write(levada_memory to, const void *from, size_t size_bytes, levada_error *error) {
  levada_device *device = to.buffer->device;
  TRY(opencl_wait(device, error));
  TRY(upload(device, opencl_memory_of(to.buffer), to.offset_bytes, from, size_bytes, CL_TRUE, error));
  return opencl_wait(device, error); // A blocking write promises only that `from` is free again.
}

levada_status opencl_read(void *to, levada_memory from, size_t size_bytes, levada_error *error) {
  levada_device *device = from.buffer->device;
  TRY(opencl_wait(device, error));
  return download(device, to, opencl_memory_of(from.buffer), from.offset_bytes, size_bytes, CL_TRUE, error);
}

// The queue cannot copy from host to host, so the bytes pass through the device.
static levada_status copy_staged(levada_device *device, void *to, const void *from, size_t size_bytes,
                                 levada_error *error) {
  cl_mem passage = NULL;
  TRY(create_memory(opencl_queue_of(device), 0, size_bytes, NULL, &passage, error));
  levada_status status = upload(device, passage, 0, from, size_bytes, CL_FALSE, error);
  if (status == LEVADA_OK) status = download(device, to, passage, 0, size_bytes, CL_FALSE, error);
  opencl.ReleaseMemObject(passage);
  return status;
}

levada_status opencl_copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error) {
  cl_mem target = opencl_memory_of(to.buffer), source = opencl_memory_of(from.buffer);
  if (is_staged(to.buffer) && is_staged(from.buffer))
    return copy_staged(device, memory_host(to), memory_host(from), size_bytes, error);
  if (is_staged(from.buffer))
    return upload(device, target, to.offset_bytes, memory_host(from), size_bytes, CL_FALSE, error);
  if (is_staged(to.buffer))
    return download(device, memory_host(to), source, from.offset_bytes, size_bytes, CL_FALSE, error);
  return OPENCL_CALL(error, EnqueueCopyBuffer, opencl_queue_of(device)->handle, source, target, from.offset_bytes,
                     to.offset_bytes, size_bytes, 0, NULL, NULL);
}

// Other threads may be using other parts of the buffer, so only the bytes that the kernel changed go back.
static void merge(levada_buffer *buffer) {
  const opencl_buffer *own = buffer->native;
  char *host = buffer->host;
  for (size_t start = 0; start < buffer->size_bytes; start += BUFFER_ALIGNMENT) {
    size_t end = size_min(start + BUFFER_ALIGNMENT, buffer->size_bytes);
    if (memcmp(own->after + start, own->before + start, end - start) == 0) continue;
    for (size_t i = start; i < end; i++)
      if (own->after[i] != own->before[i]) host[i] = own->after[i];
  }
}

static levada_status run_staged(const device_launch *launch, opencl_enqueue *enqueue, levada_buffer *const *staged,
                                size_t count, levada_error *error) {
  levada_device *device = launch->kernel->program->device;
  for (size_t i = 0; i < count; i++) {
    const opencl_buffer *own = staged[i]->native;
    memcpy(own->before, staged[i]->host, staged[i]->size_bytes);
    TRY(upload(device, own->memory, 0, own->before, staged[i]->size_bytes, CL_TRUE, error));
  }
  TRY(enqueue(launch, error));
  for (size_t i = 0; i < count; i++) {
    const opencl_buffer *own = staged[i]->native;
    TRY(download(device, own->after, own->memory, 0, staged[i]->size_bytes, CL_TRUE, error));
    merge(staged[i]);
  }
  return LEVADA_OK;
}

levada_status opencl_with_mapped(const device_launch *launch, opencl_enqueue *enqueue, levada_error *error) {
  levada_buffer *staged[MAX_ARGUMENTS];
  size_t count = 0;
  for (size_t i = 0; i < launch->argument_count; i++) {
    levada_buffer *buffer = launch->arguments[i].value ? NULL : launch->arguments[i].memory.buffer;
    bool wanted = is_staged(buffer) && buffer->size_bytes > 0;
    for (size_t j = 0; j < count; j++) wanted = wanted && staged[j] != buffer;
    if (wanted) staged[count++] = buffer;
  }
  if (count == 0) return enqueue(launch, error);

  levada_device *device = launch->kernel->program->device;
  TRY(opencl_wait(device, error)); // Queued copies may still be filling the host's side.
  pthread_mutex_t *lock = &opencl_queue_of(device)->unit->staging;
  pthread_mutex_lock(lock);
  levada_status status = run_staged(launch, enqueue, staged, count, error);
  pthread_mutex_unlock(lock);
  return status;
}
