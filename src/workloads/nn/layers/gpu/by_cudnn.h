// A convolution with its biases, addend and ReLU in one call to cuDNN, by an algorithm that always gives the same bits.
#ifndef LEVADA_NN_LAYERS_GPU_BY_CUDNN_H
#define LEVADA_NN_LAYERS_GPU_BY_CUDNN_H

#include "workloads/nn/layers/gpu/gpu.h"

// Sets `own->cudnn` if cuDNN is here and can compute `c`, which is the layer's but for its channels. The
// workspace comes after the scratch asked for so far.
levada_status gpu_cudnn_prepare(gpu_layer *own, const nn_convolution *c, levada_error *error);
void gpu_cudnn_destroy(gpu_layer *own);

// Every array must be aligned to 16 bytes.
levada_status gpu_cudnn_run(const gpu_layer *own, const gpu_arrays *arrays, levada_error *error);

#endif
