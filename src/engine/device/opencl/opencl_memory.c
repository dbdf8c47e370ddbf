// Buffers and copies. OpenCL 1.2 has no memory that host and device may use at once. On a device that is the host
// itself, a mapped buffer is the host's pages. Elsewhere it is a buffer that stays mapped, which has the driver lock
// its pages, and copies are queued reads and writes of those. Only NVIDIA's extension lets kernels use them too.
#include "engine/base/sizes.h"
#include "engine/device/opencl/opencl.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096 };

static bool stays_mapped(const levada_buffer *buffer) {
  return buffer->mapped && !opencl_queue_of(buffer->device)->is_host;
}

cl_mem opencl_memory_of(const levada_buffer *buffer) { return buffer ? buffer->native : NULL; }

static levada_status create_memory(const opencl_queue *queue, cl_mem_flags flags, size_t size_bytes, void *host,
                                   void **out_memory, levada_error *error) {
  cl_int code = CL_SUCCESS;
  *out_memory = opencl.CreateBuffer(queue->unit->context, CL_MEM_READ_WRITE | flags, size_bytes, host, &code);
  return opencl_check(code, "clCreateBuffer", error);
}

// Whether NVIDIA's driver supplies the pages.
static bool is_drivers(const levada_buffer *buffer) { return stays_mapped(buffer) && buffer_in_reach(buffer); }

static levada_status create_mapped(levada_buffer *buffer, size_t size_bytes, levada_error *error) {
  const opencl_queue *queue = opencl_queue_of(buffer->device);
  if (is_drivers(buffer)) {
    cl_int code = CL_SUCCESS;
    buffer->native = queue->unit->create_buffer_nv(queue->unit->context, CL_MEM_READ_WRITE, NVIDIA_LOCATION_HOST,
                                                   size_bytes, NULL, &code);
    return opencl_check(code, "clCreateBufferNV", error);
  }
  if (!buffer->adopted) buffer->host = aligned_alloc(PAGE_BYTES, round_up(size_bytes, PAGE_BYTES));
  if (!buffer->host) return fail_memory(error, "its data");
  return create_memory(queue, CL_MEM_USE_HOST_PTR, size_bytes, buffer->host, &buffer->native, error);
}

static levada_status allocate_mapped(levada_buffer *buffer, size_t size_bytes, levada_error *error) {
  TRY(create_mapped(buffer, size_bytes, error));
  if (stays_mapped(buffer)) {
    cl_int code = CL_SUCCESS;
    void *host = opencl.EnqueueMapBuffer(opencl_queue_of(buffer->device)->handle, buffer->native, CL_TRUE,
                                         CL_MAP_READ | CL_MAP_WRITE, 0, size_bytes, 0, NULL, NULL, &code);
    TRY(opencl_check(code, "clEnqueueMapBuffer", error));
    buffer->host = host; // Our own pages, if we gave some.
  }
  if (!buffer->adopted) memset(buffer->host, 0, size_bytes);
  return LEVADA_OK;
}

// A driver may put off an allocation until the first use, so it is the zeros that show whether there is room.
levada_status opencl_allocate(levada_buffer *buffer, levada_error *error) {
  const opencl_queue *queue = opencl_queue_of(buffer->device);
  size_t size_bytes = round_up(size_max(buffer->size_bytes, 1), BUFFER_ALIGNMENT);
  if (buffer->mapped) return allocate_mapped(buffer, size_bytes, error);
  TRY(create_memory(queue, 0, size_bytes, NULL, &buffer->native, error));
  static const cl_uint zero = 0;
  TRY(OPENCL_CALL(error, EnqueueFillBuffer, queue->handle, buffer->native, &zero, sizeof zero, 0, size_bytes, 0, NULL,
                  NULL));
  return opencl_wait(buffer->device, error);
}

void opencl_release(levada_buffer *buffer) {
  cl_command_queue queue = opencl_queue_of(buffer->device)->handle;
  if (buffer->native && buffer->host && stays_mapped(buffer))
    opencl.EnqueueUnmapMemObject(queue, buffer->native, buffer->host, 0, NULL, NULL);
  if (buffer->host) opencl.Finish(queue); // The driver keeps its own memory alive for queued work, but not the host's.
  if (buffer->native) opencl.ReleaseMemObject(buffer->native);
  if (!is_drivers(buffer) && !buffer->adopted) free(buffer->host);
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
static levada_status copy_through(levada_device *device, void *to, const void *from, size_t size_bytes,
                                  levada_error *error) {
  void *passage = NULL;
  TRY(create_memory(opencl_queue_of(device), 0, size_bytes, NULL, &passage, error));
  levada_status status = upload(device, passage, 0, from, size_bytes, CL_FALSE, error);
  if (status == LEVADA_OK) status = download(device, to, passage, 0, size_bytes, CL_FALSE, error);
  opencl.ReleaseMemObject(passage);
  return status;
}

levada_status opencl_copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error) {
  cl_mem target = opencl_memory_of(to.buffer), source = opencl_memory_of(from.buffer);
  bool to_host = stays_mapped(to.buffer), from_host = stays_mapped(from.buffer);
  if (to_host && from_host && !(buffer_in_reach(to.buffer) && buffer_in_reach(from.buffer)))
    return copy_through(device, memory_host(to), memory_host(from), size_bytes, error);
  if (from_host && !to_host)
    return upload(device, target, to.offset_bytes, memory_host(from), size_bytes, CL_FALSE, error);
  if (to_host && !from_host)
    return download(device, memory_host(to), source, from.offset_bytes, size_bytes, CL_FALSE, error);
  return OPENCL_CALL(error, EnqueueCopyBuffer, opencl_queue_of(device)->handle, source, target, from.offset_bytes,
                     to.offset_bytes, size_bytes, 0, NULL, NULL);
}
