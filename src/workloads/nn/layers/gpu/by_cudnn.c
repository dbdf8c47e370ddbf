#include "workloads/nn/layers/gpu/by_cudnn.h"

#include "workloads/nn/conv/cudnn_library.h"

#include <stdlib.h>

struct gpu_cudnn {
  cudnn_descriptors descriptors;
  levada_buffer *no_biases;
  size_t workspace_start, workspace_bytes;
};

static bool is_fused(nn_curve curve) { return curve.kind == NN_CURVE_NONE || curve.kind == NN_CURVE_RELU; }

// cuDNN pads both ends alike, and finds the output's size itself.
static bool is_even(const nn_window *w) {
  for (size_t i = 0; i < 2; i++)
    if (nn_conv_side(w->size[i] + 2 * w->before[i], (w->kernel[i] - 1) * w->dilation[i] + 1, w->stride[i]) != w->out[i])
      return false;
  return true;
}

static levada_status convolve(const gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const gpu_cudnn *self = own->cudnn;
  const cudnn_operands operands = {
      .input = arrays->inputs[0],
      .weights = arrays->inputs[1],
      .biases = self->no_biases ? (levada_memory){self->no_biases} : arrays->inputs[2],
      .addend = arrays->inputs[3],
      .output = arrays->output,
      .workspace = {arrays->scratch.buffer, arrays->scratch.offset_bytes + self->workspace_start},
      .workspace_bytes = self->workspace_bytes};
  cuda_enter(own->site.device);
  return cudnn_convolve(own->shared->cudnn, &self->descriptors, &operands, error);
}

// Only running it shows whether cuDNN has it. That also loads its kernels, which a recording could not wait for.
static levada_status try_out(const gpu_layer *own, const nn_convolution *c, bool *out_works, levada_error *error) {
  const nn_window *w = &c->window;
  const size_t read =
      size_max(w->batch * w->size[0] * w->size[1], c->filters * w->kernel[0] * w->kernel[1]) * w->channels;
  const size_t written_bytes = round_up(nn_layer_elements(own->layer) * sizeof(float), GPU_SCRATCH_ALIGNMENT);
  const size_t read_bytes = round_up(size_max(read * sizeof(float), written_bytes), GPU_SCRATCH_ALIGNMENT);
  const size_t scratch_bytes = own->cudnn->workspace_start + own->cudnn->workspace_bytes;
  levada_buffer *zeros = NULL;
  TRY(levada_buffer_create(own->site.device, read_bytes + written_bytes + scratch_bytes, &zeros, error));
  const gpu_arrays arrays = {.inputs = {{zeros}, {zeros}, {zeros}, {nn_layer_has_input(own->layer, 3) ? zeros : NULL}},
                             .output = {zeros, read_bytes},
                             .scratch = {zeros, read_bytes + written_bytes}};
  *out_works = convolve(own, &arrays, NULL) == LEVADA_OK;
  levada_status status = device_wait(own->site.device, error);
  levada_buffer_destroy(zeros);
  return status;
}

levada_status gpu_cudnn_prepare(gpu_layer *own, const nn_convolution *c, levada_error *error) {
  const nn_window *w = &c->window;
  if (c->groups > 1 || !is_even(w)) return LEVADA_OK;
  if (!own->shared->cudnn) TRY(cudnn_open(own->site.device, &own->shared->cudnn, error));
  if (!own->shared->cudnn) return LEVADA_OK;
  gpu_cudnn *self = own->cudnn = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a convolution");
  if (!nn_layer_has_input(own->layer, 2))
    TRY(levada_buffer_create(own->site.device, c->filters * sizeof(float), &self->no_biases, error));
  self->workspace_start = round_up(own->scratch_bytes, GPU_SCRATCH_ALIGNMENT);
  const bool rectifies = own->layer->curve.kind == NN_CURVE_RELU;
  bool works = cudnn_describe(&self->descriptors, w, c->filters, rectifies, own->site.tf32, NULL) == LEVADA_OK &&
               cudnn_convolve_needs(own->shared->cudnn, &self->descriptors, &self->workspace_bytes);
  if (works) TRY(try_out(own, c, &works, error));
  if (works)
    own->scratch_bytes = self->workspace_start + self->workspace_bytes;
  else
    gpu_cudnn_destroy(own);
  return LEVADA_OK;
}

void gpu_cudnn_destroy(gpu_layer *own) {
  if (!own->cudnn) return;
  cudnn_forget(&own->cudnn->descriptors);
  levada_buffer_destroy(own->cudnn->no_biases);
  free(own->cudnn);
  own->cudnn = NULL;
}

levada_status gpu_cudnn_run(const gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  TRY(convolve(own, arrays, error));
  if (is_fused(own->layer->curve)) return LEVADA_OK;
  return gpu_finish(own, &(gpu_arrays){.output = arrays->output}, own->layer->convolution.filters, 1, error);
}
