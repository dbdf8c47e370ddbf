#include "workloads/rl/pixels/viewer.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/nn/conv/cnn.h"
#include "workloads/rl/agent/agent.h"

#include "workloads/rl/pixels/stack.cl"

#include <stdlib.h>

extern const char embedded_stack_cl[];

enum { THREADS = 256 };

struct rl_viewer {
  stack_shape shape;
  levada_device *own_device;
  levada_buffer *stacks;
  nn_cnn *cnn;
  levada_buffer *outputs; // These three unless on the CPU.
  levada_program *program;
  levada_kernel *push;
};

levada_status rl_viewer_create(const nn_network *network, size_t envs, levada_device *device, bool tf32,
                               rl_viewer **out_viewer, levada_error *error) {
  rl_viewer *self = *out_viewer = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the stacks of frames");
  size_t words = nn_pictures_words(network->pictures), frames = network->pictures.frames;
  self->shape = (stack_shape){envs, frames, words / frames};
  if (!device) {
    TRY(device_open((device_address){DEVICE_CPU}, &self->own_device, error));
    device = self->own_device;
  }
  TRY(nn_cnn_create(network, envs, (nn_conv_options){device, .tf32 = tf32}, &self->cnn, error));
  TRY(levada_buffer_create(device, envs * words * sizeof(uint32_t), &self->stacks, error));
  if (nn_is_on_host(device)) return LEVADA_OK;
  TRY(levada_buffer_create(device, envs * nn_outputs(network) * sizeof(float), &self->outputs, error));
  TRY(levada_program_create(device, (const char *[]){embedded_stack_cl, NULL}, &self->program, error));
  return levada_program_kernel(self->program, "stack_frames", &self->push, error);
}

void rl_viewer_destroy(rl_viewer *viewer) {
  if (!viewer) return;
  nn_cnn_destroy(viewer->cnn);
  levada_buffer_destroy(viewer->stacks);
  levada_buffer_destroy(viewer->outputs);
  levada_program_destroy(viewer->program);
  device_close(viewer->own_device);
  free(viewer);
}

static levada_status run(const rl_viewer *self, nn_array weights, nn_array outputs, levada_error *error) {
  size_t words = (size_t)self->shape.frames * self->shape.words;
  return nn_cnn_forward(self->cnn, weights, nn_array_in(self->stacks, 0), words, outputs, error);
}

levada_status rl_viewer_look_on_cpu(rl_viewer *viewer, const float *observations, const float *weights,
                                    float *out_outputs, levada_error *error) {
  stack_shape s = viewer->shape;
  uint32_t *stacks = levada_buffer_data(viewer->stacks);
  for (size_t env = 0; env < s.envs; env++)
    for (size_t word = 0; word < s.words; word++) stack_push(s, (const uint32_t *)observations, env, word, stacks);
  return weights ? run(viewer, (nn_array){(float *)weights}, (nn_array){out_outputs}, error) : LEVADA_OK;
}

levada_status rl_viewer_look_on_gpu(rl_viewer *viewer, levada_memory observations, levada_memory weights,
                                    levada_memory *out_outputs, levada_error *error) {
  stack_shape s = viewer->shape;
  const levada_argument arguments[] = {{observations}, {{viewer->stacks}}, RL_VALUE(s)};
  TRY(levada_kernel_launch(viewer->push, divide_up((size_t)s.envs * s.words, THREADS), THREADS, arguments,
                           COUNT_OF(arguments), error));
  *out_outputs = (levada_memory){viewer->outputs};
  return weights.buffer ? run(viewer, (nn_array){.memory = weights}, (nn_array){.memory = *out_outputs}, error)
                        : LEVADA_OK;
}

static levada_shape stacks_shape(stack_shape s) {
  return (levada_shape){LEVADA_U8, 3, {s.envs, s.frames, s.words * sizeof(uint32_t)}};
}

levada_status rl_viewer_save(const rl_viewer *viewer, levada_tensors *tensors, levada_error *error) {
  return rl_save_memory((levada_memory){viewer->stacks}, "frames", stacks_shape(viewer->shape), tensors, error);
}

levada_status rl_viewer_load(rl_viewer *viewer, const levada_tensors *tensors, levada_error *error) {
  return rl_load_memory((levada_memory){viewer->stacks}, "frames", stacks_shape(viewer->shape), tensors, error);
}
