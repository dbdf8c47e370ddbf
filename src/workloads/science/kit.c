#include "workloads/science/kit.h"

#include "engine/base/error.h"
#include "engine/base/text.h"

#include <assert.h>
#include <stdarg.h>

levada_status kit_build(science_kit *kit, const char *const *sources, levada_error *error, const char *format, ...) {
  text all = {0};
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&all, format, arguments);
  va_end(arguments);
  for (; *sources; sources++) text_append(&all, "\n%s", *sources);
  levada_status status =
      all.failed ? fail_memory(error, "a program's source")
                 : device_program_create(kit->device, (const char *[]){all.data, NULL}, &kit->program, error);
  text_deinit(&all);
  return status;
}

levada_status kit_buffer(science_kit *kit, const void *data, size_t size_bytes, levada_memory *out_memory,
                         levada_error *error) {
  assert(kit->buffer_count < KIT_MOST_BUFFERS);
  *out_memory = (levada_memory){0};
  TRY(levada_buffer_create(kit->device, size_bytes, &out_memory->buffer, error));
  kit->buffers[kit->buffer_count++] = out_memory->buffer;
  return data ? levada_memory_write(*out_memory, data, size_bytes, error) : LEVADA_OK;
}

levada_status kit_loop(science_kit *kit, device_lap *lap, void *context, levada_memory condition,
                       device_loop **out_loop, levada_error *error) {
  assert(kit->loop_count < KIT_MOST_LOOPS);
  TRY(device_loop_create(kit->device, lap, context, condition, out_loop, error));
  kit->loops[kit->loop_count++] = *out_loop;
  return LEVADA_OK;
}

levada_status kit_launch(science_kit *kit, const char *kernel, size_t blocks, size_t threads,
                         const levada_argument *arguments, size_t argument_count, levada_error *error) {
  levada_kernel *found = NULL;
  TRY(levada_program_kernel(kit->program, kernel, &found, error));
  return levada_kernel_launch(found, blocks, threads, arguments, argument_count, error);
}

void kit_deinit(science_kit *kit) {
  while (kit->loop_count) device_loop_destroy(kit->loops[--kit->loop_count]);
  while (kit->buffer_count) levada_buffer_destroy(kit->buffers[--kit->buffer_count]);
  levada_program_destroy(kit->program);
}
