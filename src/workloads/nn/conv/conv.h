// One convolutional layer with its bias and activation, forward and backward, on any device.
//
// Pictures are [batch][height][width][channels] and weights [filters][kernel_height][kernel_width][channels], in
// float32. There is no padding. A kernel as large as its picture makes a dense layer. The same shape on the same device
// with the same libraries always gives the same bits, on any number of cores.
#ifndef LEVADA_NN_CONV_CONV_H
#define LEVADA_NN_CONV_CONV_H

#include "workloads/nn/network.h"

#include <levada/actor.h>

// Floats on a layer's device: `data` on the CPU, and `memory` elsewhere. Those of a layer that is not dense are aligned
// to 16 bytes.
typedef struct nn_array {
  float *data;
  levada_memory memory;
} nn_array;

static inline nn_array nn_array_after(nn_array array, size_t floats) {
  size_t bytes = floats * sizeof(float);
  return (nn_array){(float *)((uintptr_t)array.data + bytes), {array.memory.buffer, array.memory.offset_bytes + bytes}};
}

static inline nn_array nn_array_in(levada_buffer *buffer, size_t floats) {
  return nn_array_after((nn_array){levada_buffer_data(buffer), {buffer}}, floats);
}

static inline nn_array nn_array_of(const levada_span *span) { return (nn_array){span->data, span->memory}; }

bool nn_is_on_host(const levada_device *device);

// As levada_actor_parallel, or on the calling thread if `team` is null.
void nn_share_out(levada_actor *team, size_t tiles, levada_task *task, void *context);

typedef struct nn_conv_shape {
  size_t batch, height, width, channels;
  size_t filters, kernel_height, kernel_width, stride;
  nn_activation activation;
} nn_conv_shape;

// The outputs along one side; 0 if the kernel does not fit.
static inline size_t nn_conv_side(size_t inputs, size_t kernel, size_t stride) {
  return inputs < kernel ? 0 : (inputs - kernel) / stride + 1;
}
static inline size_t nn_conv_down(const nn_conv_shape *s) {
  return nn_conv_side(s->height, s->kernel_height, s->stride);
}
static inline size_t nn_conv_across(const nn_conv_shape *s) {
  return nn_conv_side(s->width, s->kernel_width, s->stride);
}

// The output pixels of the whole batch, the weights of one filter, and the floats of the whole input.
static inline size_t nn_conv_pixels(const nn_conv_shape *s) { return s->batch * nn_conv_down(s) * nn_conv_across(s); }
static inline size_t nn_conv_depth(const nn_conv_shape *s) { return s->kernel_height * s->kernel_width * s->channels; }
static inline size_t nn_conv_inputs(const nn_conv_shape *s) { return s->batch * s->height * s->width * s->channels; }

typedef struct nn_conv_options {
  levada_device *device;
  levada_actor *team; // On the CPU, the actor whose firings call the layer; null for the calling thread alone.
  bool tf32;          // cuDNN may round the operands.
  bool learns;        // nn_conv_backward will be called,
  bool passes_back;   // and is to give the input's gradient too.
} nn_conv_options;

// A layer's operands, or their gradients.
typedef struct nn_conv_arrays {
  nn_array input, weights, biases, output;
} nn_conv_arrays;

typedef struct nn_conv nn_conv;

// The first one on the CPU or on CUDA loads that device's library.
levada_status nn_conv_create(const nn_conv_shape *shape, const nn_conv_options *options, nn_conv **out_conv,
                             levada_error *error);
void nn_conv_destroy(nn_conv *conv);

// What computes it: "oneDNN", "cuDNN" or "Levada".
const char *nn_conv_method(const nn_conv *conv);

// An accelerator only queues these two, and may be recording. The first writes the output. The second takes the
// output's gradient, which it spoils, and writes the others.
levada_status nn_conv_forward(nn_conv *conv, const nn_conv_arrays *values, levada_error *error);
levada_status nn_conv_backward(nn_conv *conv, const nn_conv_arrays *values, const nn_conv_arrays *gradients,
                               levada_error *error);

#endif
