// cuDNN 9, opened at run time, and the forward convolution that training and inference share.
#ifndef LEVADA_NN_CONV_CUDNN_LIBRARY_H
#define LEVADA_NN_CONV_CUDNN_LIBRARY_H

#include "engine/device/cuda/cuda_backend.h"
#include "workloads/nn/conv/cudnn_lists.h"
#include "workloads/nn/layers/layer.h"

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

// Filled by the first cudnn_open that gives a handle.
extern cudnn_api cudnn;

levada_status cudnn_check(unsigned code, const char *call, levada_error *error);
#define CUDNN_CALL(error, name, ...) cudnn_check(cudnn.name(__VA_ARGS__), "cudnn" #name, error)

// Whether LEVADA_CUDNN has a value.
bool cudnn_is_named(void);

// A handle on the queue of a CUDA device. Unless LEVADA_CUDNN names a library, it is no failure if none works, and the
// handle stays null. Close it also after a failure.
levada_status cudnn_open(const levada_device *device, cudnnHandle_t *out_handle, levada_error *error);
void cudnn_close(const levada_device *device, cudnnHandle_t handle);

typedef struct cudnn_descriptors {
  cudnnTensorDescriptor_t x, y, biases;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  cudnnActivationDescriptor_t activation;
} cudnn_descriptors;

// `window->before` pads both ends. The descriptors start zeroed; forget them also after a failure.
levada_status cudnn_describe(cudnn_descriptors *descriptors, const nn_window *window, size_t filters, bool rectifies,
                             bool tf32, levada_error *error);
void cudnn_forget(const cudnn_descriptors *descriptors);

typedef struct cudnn_operands {
  levada_memory input, weights, biases, addend, output, workspace; // The addend is optional.
  size_t workspace_bytes;
} cudnn_operands;

// False if cuDNN refuses the convolution.
bool cudnn_convolve_needs(cudnnHandle_t handle, const cudnn_descriptors *descriptors, size_t *out_workspace_bytes);
levada_status cudnn_convolve(cudnnHandle_t handle, const cudnn_descriptors *descriptors, const cudnn_operands *operands,
                             levada_error *error);

#endif
