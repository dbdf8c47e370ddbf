#include "workloads/nn/conv/cudnn_library.h"

#include "workloads/nn/conv/method.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cudnn_api cudnn;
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

levada_status cudnn_check(unsigned code, const char *call, levada_error *error) {
  if (code == CUDNN_STATUS_SUCCESS) return LEVADA_OK;
  return levada_fail(error, LEVADA_DEVICE,
                     "%s failed with cuDNN's status %u; LEVADA_CUDNN=none does without that library", call, code);
}

bool cudnn_is_named(void) { return conv_library_choice("LEVADA_CUDNN") != NULL; }

levada_status cudnn_open(const levada_device *device, cudnnHandle_t *out_handle, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!library) return library_outcome(&outcome, error);
  const cuda_queue *queue = cuda_enter(device);
  cudnnHandle_t handle = NULL;
  // One that was built for a later CUDA than the driver's fails here.
  if (CUDNN_CALL(error, Create, &handle) != LEVADA_OK) return cudnn_is_named() ? LEVADA_DEVICE : LEVADA_OK;
  *out_handle = handle;
  return CUDNN_CALL(error, SetStream, handle, queue->stream);
}

void cudnn_close(const levada_device *device, cudnnHandle_t handle) {
  if (!handle) return;
  cuda_enter(device);
  cudnn.Destroy(handle);
}

static levada_status describe_tensor(cudnnTensorDescriptor_t *out_tensor, size_t count, size_t height, size_t width,
                                     size_t channels, levada_error *error) {
  TRY(CUDNN_CALL(error, CreateTensorDescriptor, out_tensor));
  return CUDNN_CALL(error, SetTensor4dDescriptor, *out_tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, count, channels,
                    height, width);
}

levada_status cudnn_describe(cudnn_descriptors *d, const nn_window *w, size_t filters, bool rectifies, bool tf32,
                             levada_error *error) {
  TRY(describe_tensor(&d->x, w->batch, w->size[0], w->size[1], w->channels, error));
  TRY(describe_tensor(&d->y, w->batch, w->out[0], w->out[1], filters, error));
  TRY(describe_tensor(&d->biases, 1, 1, 1, filters, error));
  TRY(CUDNN_CALL(error, CreateFilterDescriptor, &d->w));
  TRY(CUDNN_CALL(error, SetFilter4dDescriptor, d->w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, filters, w->channels,
                 w->kernel[0], w->kernel[1]));
  TRY(CUDNN_CALL(error, CreateConvolutionDescriptor, &d->convolution));
  TRY(CUDNN_CALL(error, SetConvolution2dDescriptor, d->convolution, w->before[0], w->before[1], w->stride[0],
                 w->stride[1], w->dilation[0], w->dilation[1], CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  TRY(CUDNN_CALL(error, SetConvolutionMathType, d->convolution, tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH));
  TRY(CUDNN_CALL(error, CreateActivationDescriptor, &d->activation));
  return CUDNN_CALL(error, SetActivationDescriptor, d->activation,
                    rectifies ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY, CUDNN_PROPAGATE_NAN, 0);
}

void cudnn_forget(const cudnn_descriptors *d) {
  if (d->x) cudnn.DestroyTensorDescriptor(d->x);
  if (d->y) cudnn.DestroyTensorDescriptor(d->y);
  if (d->biases) cudnn.DestroyTensorDescriptor(d->biases);
  if (d->w) cudnn.DestroyFilterDescriptor(d->w);
  if (d->convolution) cudnn.DestroyConvolutionDescriptor(d->convolution);
  if (d->activation) cudnn.DestroyActivationDescriptor(d->activation);
}

bool cudnn_convolve_needs(cudnnHandle_t handle, const cudnn_descriptors *d, size_t *out_workspace_bytes) {
  return cudnn.GetConvolutionForwardWorkspaceSize(handle, d->x, d->w, d->convolution, d->y,
                                                  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                                  out_workspace_bytes) == CUDNN_STATUS_SUCCESS;
}

levada_status cudnn_convolve(cudnnHandle_t handle, const cudnn_descriptors *d, const cudnn_operands *operands,
                             levada_error *error) {
  static const float one = 1, zero = 0;
  void *y = cuda_pointer(operands->output), *addend = cuda_pointer(operands->addend);
  return CUDNN_CALL(error, ConvolutionBiasActivationForward, handle, &one, d->x, cuda_pointer(operands->input), d->w,
                    cuda_pointer(operands->weights), d->convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                    cuda_pointer(operands->workspace), operands->workspace_bytes, addend ? &one : &zero, d->y,
                    addend ? addend : y, d->biases, cuda_pointer(operands->biases), d->activation, d->y, y);
}
