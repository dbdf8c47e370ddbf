// What an application holds on an accelerator. The frame releases it all after the variant's `deinit`.
#ifndef LEVADA_SCIENCE_KIT_H
#define LEVADA_SCIENCE_KIT_H

#include "engine/device/device.h"
#include "engine/device/loop.h"

enum { KIT_MOST_BUFFERS = 64, KIT_MOST_LOOPS = 8 };

typedef struct science_kit {
  levada_device *device;
  levada_program *program;
  levada_buffer *buffers[KIT_MOST_BUFFERS];
  device_loop *loops[KIT_MOST_LOOPS];
  size_t buffer_count, loop_count;
} science_kit;

// Once. Compiles the null-terminated `sources` by device_program_create, after the text that `format` gives.
levada_status kit_build(science_kit *kit, const char *const *sources, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// A new buffer with a copy of `data`, or with zeros if that is null.
levada_status kit_buffer(science_kit *kit, const void *data, size_t size_bytes, levada_memory *out_memory,
                         levada_error *error);

// As device_loop_create.
levada_status kit_loop(science_kit *kit, device_lap *lap, void *context, levada_memory condition,
                       device_loop **out_loop, levada_error *error);

levada_status kit_launch(science_kit *kit, const char *kernel, size_t blocks, size_t threads,
                         const levada_argument *arguments, size_t argument_count, levada_error *error);

// As in KIT_LAUNCH(kit, "scale", blocks, 256, error, {values}, KIT_VALUE(float, 2)), where `values` is a levada_memory.
#define KIT_VALUE(type, number)                                                                                        \
  { .value = &(type){(type)(number)}, .value_bytes = sizeof(type) }
#define KIT_LAUNCH(kit, kernel, blocks, threads, error, ...)                                                           \
  kit_launch(kit, kernel, blocks, threads, (const levada_argument[]){__VA_ARGS__},                                     \
             sizeof((const levada_argument[]){__VA_ARGS__}) / sizeof(levada_argument), error)

static inline levada_memory memory_after(levada_memory memory, size_t size_bytes) {
  return (levada_memory){memory.buffer, memory.offset_bytes + size_bytes};
}

void kit_deinit(science_kit *kit);

#endif
