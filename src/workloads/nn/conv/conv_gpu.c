// Convolutions on an accelerator: cuDNN's products where it has them, and conv.cl for the rest.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/nn/conv/cudnn.h"

#include "workloads/nn/conv/conv_shape.cl"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char embedded_common_cl[], embedded_conv_shape_cl[], embedded_conv_cl[];

enum { GATHER = CONV_PASSES, JOIN, DEACTIVATE, KERNELS };
enum { LONG_SUM = 256, LEAST_SHARE = 64 }; // A shorter sum is done before a second launch could begin.

typedef struct gpu_conv {
  conv_shape shape;
  conv_launch products[CONV_PASSES];
  cudnn_conv *cudnn;
  levada_program *program;
  levada_kernel *kernels[KERNELS];
  levada_buffer *scratch;
} gpu_conv;

static void destroy(void *state) {
  gpu_conv *self = state;
  cudnn_conv_destroy(self->cudnn);
  levada_program_destroy(self->program);
  levada_buffer_destroy(self->scratch);
  free(self);
}

static size_t tiles_of(conv_launch product) {
  return divide_up(product.rows, CONV_SIDE) * divide_up(product.columns, CONV_SIDE);
}

static size_t parts_of(conv_launch product) { return divide_up(product.depth, product.share); }

// A long sum with few results is cut into parts, so that it fills the device.
static conv_launch plan_product(size_t rows, size_t columns, size_t depth, size_t units) {
  conv_launch product = {(int)rows, (int)columns, (int)depth};
  size_t tiles = size_max(tiles_of(product), 1), parts = depth < LONG_SUM || 2 * tiles > units ? 1 : 2 * units / tiles;
  product.share = (int)round_up(size_max(divide_up(depth, parts), LEAST_SHARE), CONV_SIDE);
  return product;
}

// Only a GPU is worth a program for each layer.
static levada_status compile(gpu_conv *self, levada_device *device, levada_error *error) {
  static const char *const names[KERNELS] = {"conv_output", "conv_weights", "conv_patches",
                                             "conv_gather", "conv_join",    "conv_deactivate"};
  const conv_shape *s = &self->shape;
  char fixed[200] = "";
  if (strcmp(device_describe(device)->kind, "gpu") == 0)
    snprintf(fixed, sizeof fixed, "#define FIXED_SHAPE %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d\n", s->height,
             s->width, s->channels, s->filters, s->kernel_height, s->kernel_width, s->stride, s->activation, s->down,
             s->across, s->depth);
  const char *const sources[] = {fixed, embedded_common_cl, embedded_conv_shape_cl, embedded_conv_cl, NULL};
  TRY(levada_program_create(device, sources, &self->program, error));
  for (size_t i = 0; i < KERNELS; i++) TRY(levada_program_kernel(self->program, names[i], &self->kernels[i], error));
  return LEVADA_OK;
}

static levada_status create(nn_conv *conv, levada_error *error) {
  gpu_conv *self = conv->state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a convolution");
  const nn_conv_shape *s = &conv->shape;
  const device_info *device = device_describe(conv->options.device);
  size_t pixels = nn_conv_pixels(s), depth = nn_conv_depth(s);
  self->shape = (conv_shape){s->height,        s->width,          s->channels, s->filters,
                             s->kernel_height, s->kernel_width,   s->stride,   s->activation,
                             nn_conv_down(s),  nn_conv_across(s), depth};
  self->products[CONV_OUTPUT] = plan_product(pixels, s->filters, depth, device->units);
  self->products[CONV_WEIGHTS] = plan_product(s->filters, depth, pixels, device->units);
  self->products[CONV_INPUT] = (conv_launch){pixels, depth, s->filters, round_up(s->filters, CONV_SIDE)};
  if (device->address.backend == DEVICE_CUDA && !conv->dense) TRY(cudnn_conv_create(conv, &self->cudnn, error));

  size_t floats = divide_up(pixels, CONV_GATE_ROWS) * s->filters;
  for (conv_pass pass = 0; pass < conv->passes; pass++) {
    conv_launch product = self->products[pass];
    if (cudnn_conv_has(self->cudnn, pass))
      conv->library = "cuDNN";
    else if (parts_of(product) > 1 || (pass == CONV_INPUT && !conv->dense))
      floats = size_max(floats, parts_of(product) * product.rows * product.columns);
  }
  TRY(levada_buffer_create(conv->options.device, floats * sizeof(float), &self->scratch, error));
  return compile(self, conv->options.device, error);
}

// The operands of any kernel. Those that it does not read have no buffer.
typedef struct operands {
  levada_memory first, second, biases, result;
} operands;

static levada_status queue(const gpu_conv *self, size_t kernel, size_t blocks, operands places, conv_launch launch,
                           levada_error *error) {
  const levada_argument arguments[] = {{places.first},
                                       {places.second},
                                       {places.biases},
                                       {places.result},
                                       {.value = &self->shape, .value_bytes = sizeof self->shape},
                                       {.value = &launch, .value_bytes = sizeof launch}};
  return device_launch_early(self->kernels[kernel], blocks, CONV_THREADS, arguments, COUNT_OF(arguments), error);
}

// Queues a kernel that leaves `parts` of `floats` each, and then their sum. With biases, the activation follows.
static levada_status queue_parts(const gpu_conv *self, size_t kernel, size_t tiles, size_t parts, size_t floats,
                                 operands places, conv_launch launch, levada_error *error) {
  levada_memory scratch = {self->scratch};
  bool activates = places.biases.buffer != NULL;
  launch.activates = activates && parts == 1;
  if (parts == 1) return queue(self, kernel, tiles, places, launch, error);
  TRY(queue(self, kernel, tiles * parts, (operands){places.first, places.second, .result = scratch}, launch, error));
  return queue(self, JOIN, divide_up(floats, 32), (operands){scratch, .biases = places.biases, places.result},
               (conv_launch){.columns = (int)floats, (int)parts, .activates = activates}, error);
}

static levada_status queue_product(const gpu_conv *self, conv_pass pass, operands places, levada_error *error) {
  conv_launch product = self->products[pass];
  return queue_parts(self, pass, tiles_of(product), parts_of(product), (size_t)product.rows * product.columns, places,
                     product, error);
}

static levada_status forward(nn_conv *conv, const nn_conv_arrays *values, levada_error *error) {
  const gpu_conv *self = conv->state;
  if (cudnn_conv_has(self->cudnn, CONV_OUTPUT)) return cudnn_conv_run(self->cudnn, CONV_OUTPUT, values, error);
  return queue_product(
      self, CONV_OUTPUT,
      (operands){values->input.memory, values->weights.memory, values->biases.memory, values->output.memory}, error);
}

static levada_status pass_back(const nn_conv *conv, const nn_conv_arrays *arrays, levada_error *error) {
  const gpu_conv *self = conv->state;
  if (cudnn_conv_has(self->cudnn, CONV_INPUT)) return cudnn_conv_run(self->cudnn, CONV_INPUT, arrays, error);
  levada_memory input = arrays->input.memory, patches = conv->dense ? input : (levada_memory){self->scratch};
  TRY(queue_product(self, CONV_INPUT, (operands){arrays->output.memory, arrays->weights.memory, .result = patches},
                    error));
  if (conv->dense) return LEVADA_OK;
  size_t floats = nn_conv_inputs(&conv->shape);
  return queue(self, GATHER, divide_up(floats, CONV_THREADS), (operands){patches, .result = input},
               (conv_launch){.columns = (int)floats}, error);
}

static levada_status backward(nn_conv *conv, const nn_conv_arrays *values, const nn_conv_arrays *gradients,
                              levada_error *error) {
  const gpu_conv *self = conv->state;
  size_t pixels = nn_conv_pixels(&conv->shape), filters = conv->shape.filters;
  nn_array output = gradients->output;
  TRY(queue_parts(self, DEACTIVATE, divide_up(filters, 32), divide_up(pixels, CONV_GATE_ROWS), filters,
                  (operands){output.memory, values->output.memory, .result = gradients->biases.memory},
                  (conv_launch){(int)pixels}, error));
  if (cudnn_conv_has(self->cudnn, CONV_WEIGHTS))
    TRY(cudnn_conv_run(self->cudnn, CONV_WEIGHTS,
                       &(nn_conv_arrays){values->input, gradients->weights, .output = output}, error));
  else
    TRY(queue_product(self, CONV_WEIGHTS,
                      (operands){output.memory, values->input.memory, .result = gradients->weights.memory}, error));
  if (!conv->options.passes_back) return LEVADA_OK;
  return pass_back(conv, &(nn_conv_arrays){gradients->input, values->weights, .output = output}, error);
}

const conv_method conv_on_gpu = {create, destroy, forward, backward};
