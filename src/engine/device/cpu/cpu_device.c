// The host as a device. All work is done by the time a call returns.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/backend.h"
#include "engine/device/cpu/cpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

// From this size on, a buffer has pages of its own.
enum { PAGED_BYTES = 64 << 10 };

static char model[128];

// Stops at the first core's entry: the whole file takes milliseconds on a large machine.
static void read_model(void) {
  struct utsname system;
  snprintf(model, sizeof model, "%s processor", uname(&system) == 0 ? system.machine : "unknown");
  FILE *stream = fopen("/proc/cpuinfo", "re");
  if (!stream) return;
  char line[256];
  while (fgets(line, sizeof line, stream) && *line != '\n')
    if (sscanf(line, "model name : %127[^\n]", model) == 1) break;
  fclose(stream);
}

static levada_status count_devices(unsigned *out_count, levada_error *error) {
  (void)error;
  *out_count = 1;
  return LEVADA_OK;
}

static levada_status describe(device_info *info, levada_error *error) {
  (void)error;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_model);
  snprintf(info->name, sizeof info->name, "%s", model);
  info->kind = "cpu";
  info->memory_bytes = cpu_memory_bytes();
  info->units = cpu_cores();
  return LEVADA_OK;
}

static levada_status allocate(levada_buffer *buffer, levada_error *error) {
  if (buffer->adopted) return LEVADA_OK;
  size_t size_bytes = buffer->size_bytes;
  if (size_bytes < PAGED_BYTES) {
    size_bytes = round_up(size_max(size_bytes, 1), BUFFER_ALIGNMENT);
    buffer->host = aligned_alloc(BUFFER_ALIGNMENT, size_bytes);
    if (!buffer->host) return fail_memory(error, "its data");
    memset(buffer->host, 0, size_bytes);
    return LEVADA_OK;
  }
  void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return fail_memory(error, "its pages");
  madvise(pages, size_bytes, MADV_NOHUGEPAGE); // Or one written byte could make 2 MiB resident.
  buffer->host = pages;
  return LEVADA_OK;
}

static void release(levada_buffer *buffer) {
  if (buffer->adopted) return;
  if (buffer->size_bytes < PAGED_BYTES)
    free(buffer->host);
  else if (buffer->host)
    munmap(buffer->host, buffer->size_bytes);
}

static levada_status copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error) {
  (void)device;
  (void)error;
  memcpy(memory_host(to), memory_host(from), size_bytes);
  return LEVADA_OK;
}

const device_ops cpu_device_ops = {
    .count = count_devices, .describe = describe, .allocate = allocate, .release = release, .copy = copy};
