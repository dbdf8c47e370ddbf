#include "workloads/nn/layers/gpu/tiles.h"

#include "engine/device/cuda/cuda_backend.h"

#include <stdlib.h>
#include <string.h>

extern const char embedded_layer_tiles_cl[];

enum { MOST_SPLIT = 8, STEPS_FOR_A_PART = 2 };

static const gpu_tiling large = {128, 64, 2, 2, 1, 16, 4, 1}, small = {64, 32, 2, 1, 2, 32, 3, 1};

struct gpu_tiles {
  gpu_tiling tiling;
  levada_program *program;
  levada_kernel *kernel;
  gpu_tiles *next;
};

bool gpu_tiles_suit(const levada_device *device, const gpu_sums *s) {
  if (device_describe(device)->address.backend != DEVICE_CUDA || cuda_enter(device)->architecture < 80) return false;
  int counts = s->window.channels | s->columns | s->pixel_step;
  for (size_t i = 0; i < 2; i++) counts |= s->input_steps[i] | s->panel_steps[i];
  return s->channel_step == 1 && counts % 4 == 0;
}

static size_t blocks_of(const gpu_sums *s, const gpu_tiling *t) {
  return (size_t)s->stack[0] * (size_t)s->stack[1] * divide_up((size_t)s->rows, (size_t)t->rows) *
         divide_up((size_t)s->columns, (size_t)t->columns) * (size_t)t->split;
}

gpu_tiling gpu_tiling_for(const gpu_sums *s, const device_info *device, bool tf32) {
  const int depth = s->window.kernel_size[0] * s->window.kernel_size[1] * s->window.channels;
  gpu_tiling t = blocks_of(s, &large) < device->units || s->columns <= small.columns ? small : large;
  t.tf32 = tf32;
  while (device->clusters && t.split < MOST_SPLIT && blocks_of(s, &t) < device->units &&
         2 * t.split * STEPS_FOR_A_PART * t.step <= depth)
    t.split *= 2;
  return t;
}

void gpu_tiles_source(text *source, const gpu_tiling *t) {
  gpu_common_source(source);
  text_append(source,
              "#define TILE_ROWS %d\n#define TILE_COLUMNS %d\n#define DOWN %d\n#define ACROSS %d\n#define DEEP %d\n"
              "#define STEP %d\n#define STAGES %d\n#define SPLIT %d\n#define TF32 %d\n%s",
              t->rows, t->columns, t->down, t->across, t->deep, t->step, t->stages, t->split, t->tf32,
              embedded_layer_tiles_cl);
}

levada_status gpu_tiles_prepare(gpu_layer *own, const gpu_sums *sums, levada_error *error) {
  const gpu_tiling tiling = gpu_tiling_for(sums, device_describe(own->site.device), own->site.tf32);
  for (own->tiles = own->shared->tiles; own->tiles; own->tiles = own->tiles->next)
    if (own->tiles->kernel && memcmp(&own->tiles->tiling, &tiling, sizeof tiling) == 0) return LEVADA_OK;
  gpu_tiles *tiles = malloc(sizeof *tiles);
  if (!tiles) return fail_memory(error, "a layer's kernel");
  *tiles = (gpu_tiles){.tiling = tiling, .next = own->shared->tiles};
  own->tiles = own->shared->tiles = tiles;
  text source = {0};
  gpu_tiles_source(&source, &tiling);
  TRY(gpu_compile(own->site.device, &source, &tiles->program, error));
  return levada_program_kernel(tiles->program, "multiply_tiles", &tiles->kernel, error);
}

void gpu_tiles_destroy_all(gpu_tiles *first) {
  while (first) {
    gpu_tiles *next = first->next;
    levada_program_destroy(first->program);
    free(first);
    first = next;
  }
}

levada_status gpu_tiles_run(const gpu_layer *own, const gpu_sums *sums, const gpu_arrays *arrays, levada_error *error) {
  const gpu_tiling *t = &own->tiles->tiling;
  const int settled = own->constants[1] != NULL;
  const levada_argument arguments[] = {{arrays->inputs[0]}, {arrays->inputs[1]}, {arrays->inputs[2]},
                                       {arrays->inputs[3]}, {arrays->output},    GPU_VALUE(*sums),
                                       GPU_VALUE(settled)};
  // An early launch halves the shared memory, which costs a large layer more than it gains.
  return (t->rows < large.rows ? device_launch_early : levada_kernel_launch)(
      own->tiles->kernel, blocks_of(sums, t), 32 * (size_t)(t->down * t->across * t->deep), arguments,
      COUNT_OF(arguments), error);
}
