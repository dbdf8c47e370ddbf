#include "workloads/nn/conv/cudnn.h"

#include "engine/base/sizes.h"
#include "engine/device/cuda/cuda_backend.h"
#include "workloads/nn/conv/cudnn_lists.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cudnn_handle *cudnnHandle_t;
typedef struct cudnn_tensor *cudnnTensorDescriptor_t;
typedef struct cudnn_filter *cudnnFilterDescriptor_t;
typedef struct cudnn_convolution *cudnnConvolutionDescriptor_t;
typedef struct cudnn_activation *cudnnActivationDescriptor_t;

enum {
#define X(name, value) name = (value),
  CUDNN_CONSTANTS(X)
#undef X
};

typedef struct cudnn_api {
#define X(name, parameters) unsigned(*name) parameters;
  CUDNN_FUNCTIONS(X)
#undef X
} cudnn_api;

static cudnn_api cudnn;
static void *library;
static levada_error outcome;

static void open_file(const char *path, levada_error *error) {
  static const library_symbol symbols[] = {
#define X(name, parameters) {"cudnn" #name, offsetof(cudnn_api, name)},
      CUDNN_FUNCTIONS(X)
#undef X
  };
  if (!library)
    library_open("cuDNN", (const char *[]){path, NULL}, symbols, COUNT_OF(symbols), &cudnn, &library, error);
}

// Looks under each absolute folder of a list with colons.
static void open_under(const char *folders, const char *pattern) {
  for (size_t length = 0; folders && *folders && !library; folders += length + (folders[length] == ':')) {
    length = strcspn(folders, ":");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s/libcudnn.so.9", (int)length, folders, pattern);
    glob_t found = {0};
    if (*folders == '/' && glob(path, GLOB_BRACE, NULL, &found) == 0) open_file(found.gl_pathv[0], NULL);
    globfree(&found);
  }
}

#define IN_WHEEL "lib/python3*/{site,dist}-packages/nvidia/cudnn/lib"

static void load(void) {
  const char *choice = conv_library_choice("LEVADA_CUDNN");
  if (choice && strcmp(choice, "none") != 0) open_file(choice, &outcome);
  if (choice) return;
  open_file("libcudnn.so.9", NULL);
  open_under(secure_getenv("CUDA_HOME"), "{lib64,lib}");
  open_under("/usr/local/cuda", "lib64");
  open_under(secure_getenv("PATH"), "../" IN_WHEEL);
  open_under(secure_getenv("HOME"), ".local/" IN_WHEEL);
}

struct cudnn_conv {
  const nn_conv *layer;
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y, biases;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  cudnnActivationDescriptor_t activation;
  bool has[CONV_PASSES];
  levada_buffer *workspace;
  size_t workspace_bytes;
};

static levada_status check(unsigned code, const char *call, levada_error *error) {
  if (code == CUDNN_STATUS_SUCCESS) return LEVADA_OK;
  return levada_fail(error, LEVADA_DEVICE,
                     "%s failed with cuDNN's status %u; LEVADA_CUDNN=none does without that library", call, code);
}
#define CUDNN_CALL(error, name, ...) check(cudnn.name(__VA_ARGS__), "cudnn" #name, error)

static levada_status describe_tensor(cudnnTensorDescriptor_t *out_tensor, size_t count, size_t height, size_t width,
                                     size_t channels, levada_error *error) {
  TRY(CUDNN_CALL(error, CreateTensorDescriptor, out_tensor));
  return CUDNN_CALL(error, SetTensor4dDescriptor, *out_tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, count, channels,
                    height, width);
}

static levada_status describe(cudnn_conv *conv, levada_error *error) {
  const nn_conv_shape *s = &conv->layer->shape;
  TRY(describe_tensor(&conv->x, s->batch, s->height, s->width, s->channels, error));
  TRY(describe_tensor(&conv->y, s->batch, nn_conv_down(s), nn_conv_across(s), s->filters, error));
  TRY(describe_tensor(&conv->biases, 1, 1, 1, s->filters, error));
  TRY(CUDNN_CALL(error, CreateFilterDescriptor, &conv->w));
  TRY(CUDNN_CALL(error, SetFilter4dDescriptor, conv->w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, s->filters, s->channels,
                 s->kernel_height, s->kernel_width));
  TRY(CUDNN_CALL(error, CreateConvolutionDescriptor, &conv->convolution));
  TRY(CUDNN_CALL(error, SetConvolution2dDescriptor, conv->convolution, 0, 0, s->stride, s->stride, 1, 1,
                 CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  TRY(CUDNN_CALL(error, SetConvolutionMathType, conv->convolution,
                 conv->layer->options.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH));
  TRY(CUDNN_CALL(error, CreateActivationDescriptor, &conv->activation));
  return CUDNN_CALL(error, SetActivationDescriptor, conv->activation,
                    s->activation == NN_RELU ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY, CUDNN_PROPAGATE_NAN,
                    0);
}

static unsigned ask_workspace(const cudnn_conv *c, conv_pass pass, size_t *out_bytes) {
  if (pass == CONV_OUTPUT)
    return cudnn.GetConvolutionForwardWorkspaceSize(c->handle, c->x, c->w, c->convolution, c->y,
                                                    CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, out_bytes);
  if (pass == CONV_WEIGHTS)
    return cudnn.GetConvolutionBackwardFilterWorkspaceSize(c->handle, c->x, c->y, c->convolution, c->w,
                                                           CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, out_bytes);
  return cudnn.GetConvolutionBackwardDataWorkspaceSize(c->handle, c->w, c->y, c->convolution, c->x,
                                                       CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, out_bytes);
}

levada_status cudnn_conv_run(const cudnn_conv *conv, conv_pass pass, const nn_conv_arrays *arrays,
                             levada_error *error) {
  static const float one = 1, zero = 0;
  cuda_enter(conv->layer->options.device);
  void *x = cuda_pointer(arrays->input.memory), *w = cuda_pointer(arrays->weights.memory);
  void *y = cuda_pointer(arrays->output.memory), *workspace = cuda_pointer((levada_memory){conv->workspace});
  if (pass == CONV_OUTPUT)
    return CUDNN_CALL(error, ConvolutionBiasActivationForward, conv->handle, &one, conv->x, x, conv->w, w,
                      conv->convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, workspace,
                      conv->workspace_bytes, &zero, conv->y, y, conv->biases, cuda_pointer(arrays->biases.memory),
                      conv->activation, conv->y, y);
  if (pass == CONV_WEIGHTS)
    return CUDNN_CALL(error, ConvolutionBackwardFilter, conv->handle, &one, conv->x, x, conv->y, y, conv->convolution,
                      CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, workspace, conv->workspace_bytes, &zero, conv->w, w);
  return CUDNN_CALL(error, ConvolutionBackwardData, conv->handle, &one, conv->w, w, conv->y, y, conv->convolution,
                    CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, workspace, conv->workspace_bytes, &zero, conv->x, x);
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
  bool named = conv_library_choice("LEVADA_CUDNN") != NULL;
  if (!named && !layer->options.tf32) return LEVADA_OK;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!library) return library_outcome(&outcome, error);
  cudnn_conv *conv = *out_conv = calloc(1, sizeof *conv);
  if (!conv) return fail_memory(error, "a convolution");
  conv->layer = layer;
  const cuda_queue *queue = cuda_enter(layer->options.device);
  // One that was built for a later CUDA than the driver's fails here.
  if (CUDNN_CALL(error, Create, &conv->handle) != LEVADA_OK) return named ? LEVADA_DEVICE : LEVADA_OK;
  TRY(CUDNN_CALL(error, SetStream, conv->handle, queue->stream));
  TRY(describe(conv, error));
  for (conv_pass pass = layer->shape.activation == NN_TANH ? CONV_WEIGHTS : CONV_OUTPUT; pass < layer->passes; pass++) {
    size_t bytes = 0;
    conv->has[pass] = ask_workspace(conv, pass, &bytes) == CUDNN_STATUS_SUCCESS;
    if (conv->has[pass]) conv->workspace_bytes = size_max(conv->workspace_bytes, bytes);
  }
  if (conv->workspace_bytes)
    TRY(levada_buffer_create(layer->options.device, conv->workspace_bytes, &conv->workspace, error));
  return try_passes(conv, error);
}

void cudnn_conv_destroy(cudnn_conv *conv) {
  if (!conv) return;
  cuda_enter(conv->layer->options.device);
  if (conv->x) cudnn.DestroyTensorDescriptor(conv->x);
  if (conv->y) cudnn.DestroyTensorDescriptor(conv->y);
  if (conv->biases) cudnn.DestroyTensorDescriptor(conv->biases);
  if (conv->w) cudnn.DestroyFilterDescriptor(conv->w);
  if (conv->convolution) cudnn.DestroyConvolutionDescriptor(conv->convolution);
  if (conv->activation) cudnn.DestroyActivationDescriptor(conv->activation);
  if (conv->handle) cudnn.Destroy(conv->handle);
  levada_buffer_destroy(conv->workspace);
  free(conv);
}

bool cudnn_conv_has(const cudnn_conv *conv, conv_pass pass) { return conv && conv->has[pass]; }
