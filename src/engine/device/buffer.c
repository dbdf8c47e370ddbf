// Buffers and the copies between them.
#include "engine/base/error.h"
#include "engine/device/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static levada_status create(levada_device *device, size_t size_bytes, bool mapped, void *pages,
                            levada_buffer **out_buffer, levada_error *error) {
  *out_buffer = NULL;
  TRY(device_check_running(device, "create a buffer", error));
  if (size_bytes > device->info.memory_bytes)
    return levada_fail(error, LEVADA_NO_MEMORY, "no room for a buffer of %zu bytes: %s has %" PRIu64 " in all",
                       size_bytes, device->info.id, device->info.memory_bytes);
  levada_buffer *buffer = malloc(sizeof *buffer);
  if (!buffer) return fail_memory(error, "a buffer");
  *buffer = (levada_buffer){.device = device_retain(device),
                            .size_bytes = size_bytes,
                            .mapped = mapped,
                            .adopted = pages != NULL,
                            .host = pages};
  levada_status status = device->ops->allocate(buffer, error);
  if (status == LEVADA_OK) {
    *out_buffer = buffer;
    return LEVADA_OK;
  }
  if (error) levada_fail(error, status, "a buffer of %zu bytes on %s: %s", size_bytes, device->info.id, error->message);
  levada_buffer_destroy(buffer);
  return status;
}

levada_status levada_buffer_create(levada_device *device, size_t size_bytes, levada_buffer **out_buffer,
                                   levada_error *error) {
  return create(device, size_bytes, false, NULL, out_buffer, error);
}

levada_status device_mapped_create(levada_device *device, size_t size_bytes, levada_buffer **out_buffer,
                                   levada_error *error) {
  return create(device, size_bytes, true, NULL, out_buffer, error);
}

levada_status device_adopt(levada_device *device, void *pages, size_t size_bytes, levada_buffer **out_buffer,
                           levada_error *error) {
  return create(device, size_bytes, true, pages, out_buffer, error);
}

void levada_buffer_destroy(levada_buffer *buffer) {
  if (!buffer) return;
  buffer->device->ops->release(buffer);
  device_close(buffer->device);
  free(buffer);
}

void *levada_buffer_data(const levada_buffer *buffer) { return buffer ? buffer->host : NULL; }

levada_status device_check_memory(const levada_device *device, levada_memory memory, size_t size_bytes,
                                  const char *role, levada_error *error) {
  const levada_buffer *buffer = memory.buffer;
  if (!buffer) return levada_fail(error, LEVADA_INVALID, "%s has no buffer", role);
  if (!device_same(device, buffer->device))
    return levada_fail(error, LEVADA_INVALID, "%s is on %s: expected %s", role, buffer->device->info.id,
                       device->info.id);
  if (memory.offset_bytes > buffer->size_bytes || size_bytes > buffer->size_bytes - memory.offset_bytes)
    return levada_fail(error, LEVADA_INVALID, "%s needs %zu bytes at offset %zu, but its buffer has %zu", role,
                       size_bytes, memory.offset_bytes, buffer->size_bytes);
  return LEVADA_OK;
}

levada_status levada_memory_write(levada_memory to, const void *from, size_t size_bytes, levada_error *error) {
  if (!to.buffer) return levada_fail(error, LEVADA_INVALID, "a write has no buffer");
  levada_device *device = to.buffer->device;
  TRY(device_check_running(device, "write from the host", error));
  TRY(device_check_memory(device, to, size_bytes, "a write", error));
  if (size_bytes > 0 && !to.buffer->host) return device->ops->write(to, from, size_bytes, error);
  TRY(device_wait(device, error));
  if (size_bytes > 0) memmove(memory_host(to), from, size_bytes);
  return LEVADA_OK;
}

levada_status levada_memory_read(void *to, levada_memory from, size_t size_bytes, levada_error *error) {
  if (!from.buffer) return levada_fail(error, LEVADA_INVALID, "a read has no buffer");
  levada_device *device = from.buffer->device;
  TRY(device_check_running(device, "read to the host", error));
  TRY(device_check_memory(device, from, size_bytes, "a read", error));
  if (size_bytes > 0 && !from.buffer->host) return device->ops->read(to, from, size_bytes, error);
  TRY(device_wait(device, error));
  if (size_bytes > 0) memmove(to, memory_host(from), size_bytes);
  return LEVADA_OK;
}

levada_status device_copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error) {
  TRY(device_check_memory(device, to, size_bytes, "a copy's target", error));
  TRY(device_check_memory(device, from, size_bytes, "a copy's source", error));
  if (size_bytes == 0) return LEVADA_OK;
  if (to.buffer == from.buffer && to.offset_bytes < from.offset_bytes + size_bytes &&
      from.offset_bytes < to.offset_bytes + size_bytes)
    return levada_fail(error, LEVADA_INVALID, "a copy of %zu bytes from offset %zu to offset %zu overlaps itself",
                       size_bytes, from.offset_bytes, to.offset_bytes);
  if (recording_is_listed(device)) return recording_add_copy(device->recording, to, from, size_bytes, error);
  return device->ops->copy(device, to, from, size_bytes, error);
}

levada_status device_copy_rows(levada_device *device, levada_memory to, levada_memory from, device_rows rows,
                               levada_error *error) {
  if (!rows.count || !rows.width_bytes) return LEVADA_OK;
  size_t size_bytes = (rows.count - 1) * rows.pitch_bytes + rows.width_bytes;
  TRY(device_check_memory(device, to, size_bytes, "a copy's target", error));
  TRY(device_check_memory(device, from, size_bytes, "a copy's source", error));
  bool gapped = rows.count > 1 && rows.width_bytes < rows.pitch_bytes && rows.pitch_bytes <= INT32_MAX;
  if (gapped && device->ops->copy_rows && to.buffer->mapped != from.buffer->mapped)
    return device->ops->copy_rows(device, to, from, rows, error);
  if (rows.pitch_bytes - rows.width_bytes < DEVICE_SMALL_GAP_BYTES)
    return device_copy(device, to, from, size_bytes, error);
  for (size_t at = 0; at < size_bytes; at += rows.pitch_bytes)
    TRY(device_copy(device, (levada_memory){to.buffer, to.offset_bytes + at},
                    (levada_memory){from.buffer, from.offset_bytes + at}, rows.width_bytes, error));
  return LEVADA_OK;
}
