#include "workloads/nn/conv/cudnn.h"

#include "engine/base/sizes.h"
#include "workloads/nn/conv/cudnn_library.h"

#include <stdlib.h>

struct cudnn_conv {
  const nn_conv *layer;
  cudnnHandle_t handle;
  cudnn_descriptors descriptors;
  bool has[CONV_PASSES];
  levada_buffer *workspace;
  size_t workspace_bytes;
};

static levada_status describe(cudnn_conv *conv, levada_error *error) {
  const nn_conv_shape *s = &conv->layer->shape;
  const nn_window window = {.batch = s->batch,
                            .channels = s->channels,
                            .size = {s->height, s->width},
                            .out = {nn_conv_down(s), nn_conv_across(s)},
                            .kernel = {s->kernel_height, s->kernel_width},
                            .stride = {s->stride, s->stride},
                            .dilation = {1, 1}};
  return cudnn_describe(&conv->descriptors, &window, s->filters, s->activation == NN_RELU, conv->layer->options.tf32,
                        error);
}

static bool ask_workspace(const cudnn_conv *conv, conv_pass pass, size_t *out_bytes) {
  const cudnn_descriptors *d = &conv->descriptors;
  if (pass == CONV_OUTPUT) return cudnn_convolve_needs(conv->handle, d, out_bytes);
  if (pass == CONV_WEIGHTS)
    return cudnn.GetConvolutionBackwardFilterWorkspaceSize(conv->handle, d->x, d->y, d->convolution, d->w,
                                                           CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                                                           out_bytes) == CUDNN_STATUS_SUCCESS;
  return cudnn.GetConvolutionBackwardDataWorkspaceSize(conv->handle, d->w, d->y, d->convolution, d->x,
                                                       CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                                                       out_bytes) == CUDNN_STATUS_SUCCESS;
}

levada_status cudnn_conv_run(const cudnn_conv *conv, conv_pass pass, const nn_conv_arrays *arrays,
                             levada_error *error) {
  static const float one = 1, zero = 0;
  const cudnn_descriptors *d = &conv->descriptors;
  cuda_enter(conv->layer->options.device);
  if (pass == CONV_OUTPUT) {
    const cudnn_operands operands = {.input = arrays->input.memory,
                                     .weights = arrays->weights.memory,
                                     .biases = arrays->biases.memory,
                                     .output = arrays->output.memory,
                                     .workspace = {conv->workspace},
                                     .workspace_bytes = conv->workspace_bytes};
    return cudnn_convolve(conv->handle, d, &operands, error);
  }
  void *x = cuda_pointer(arrays->input.memory), *w = cuda_pointer(arrays->weights.memory);
  void *y = cuda_pointer(arrays->output.memory), *workspace = cuda_pointer((levada_memory){conv->workspace});
  if (pass == CONV_WEIGHTS)
    return CUDNN_CALL(error, ConvolutionBackwardFilter, conv->handle, &one, d->x, x, d->y, y, d->convolution,
                      CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, workspace, conv->workspace_bytes, &zero, d->w, w);
  return CUDNN_CALL(error, ConvolutionBackwardData, conv->handle, &one, d->w, w, d->y, y, d->convolution,
                    CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, workspace, conv->workspace_bytes, &zero, d->x, x);
}

// Only running a pass shows whether cuDNN has it. That also loads its kernels, which a recording could not wait for.
static levada_status try_passes(cudnn_conv *conv, levada_error *error) {
  const nn_conv_shape *s = &conv->layer->shape;
  levada_device *device = conv->layer->options.device;
  size_t floats = size_max(nn_conv_inputs(s), s->filters * size_max(nn_conv_pixels(s), nn_conv_depth(s)));
  floats = round_up(floats, NN_BLOCK_FLOATS);
  levada_buffer *zeros = NULL;
  TRY(levada_buffer_create(device, 4 * floats * sizeof(float), &zeros, error));
  const nn_conv_arrays arrays = {nn_array_in(zeros, 0), nn_array_in(zeros, floats), nn_array_in(zeros, 2 * floats),
                                 nn_array_in(zeros, 3 * floats)};
  for (conv_pass pass = 0; pass < CONV_PASSES; pass++)
    conv->has[pass] = conv->has[pass] && cudnn_conv_run(conv, pass, &arrays, NULL) == LEVADA_OK;
  levada_status status = device_wait(device, error);
  levada_buffer_destroy(zeros);
  return status;
}

levada_status cudnn_conv_create(const nn_conv *layer, cudnn_conv **out_conv, levada_error *error) {
  // Its repeatable algorithms in float32 take two to ten times as long as conv.cl.
  if (!cudnn_is_named() && !layer->options.tf32) return LEVADA_OK;
  cudnn_conv *conv = *out_conv = calloc(1, sizeof *conv);
  if (!conv) return fail_memory(error, "a convolution");
  conv->layer = layer;
  TRY(cudnn_open(layer->options.device, &conv->handle, error));
  if (!conv->handle) return LEVADA_OK;
  TRY(describe(conv, error));
  for (conv_pass pass = layer->shape.activation == NN_TANH ? CONV_WEIGHTS : CONV_OUTPUT; pass < layer->passes; pass++) {
    size_t bytes = 0;
    conv->has[pass] = ask_workspace(conv, pass, &bytes);
    if (conv->has[pass]) conv->workspace_bytes = size_max(conv->workspace_bytes, bytes);
  }
  if (conv->workspace_bytes)
    TRY(levada_buffer_create(layer->options.device, conv->workspace_bytes, &conv->workspace, error));
  return try_passes(conv, error);
}

void cudnn_conv_destroy(cudnn_conv *conv) {
  if (!conv) return;
  cudnn_forget(&conv->descriptors);
  cudnn_close(conv->layer->options.device, conv->handle);
  levada_buffer_destroy(conv->workspace);
  free(conv);
}

bool cudnn_conv_has(const cudnn_conv *conv, conv_pass pass) { return conv && conv->has[pass]; }
