// A convolution's products by cuDNN 9, which is opened at run time. They use algorithms that always give the same bits.
#ifndef LEVADA_NN_CONV_CUDNN_H
#define LEVADA_NN_CONV_CUDNN_H

#include "workloads/nn/conv/method.h"

typedef struct cudnn_conv cudnn_conv;

// Unless LEVADA_CUDNN names a library, `*out_conv` stays null for a layer without `tf32`, and it is no failure if no
// library works. Destroy it also after a failure. `layer` must outlive it.
levada_status cudnn_conv_create(const nn_conv *layer, cudnn_conv **out_conv, levada_error *error);
void cudnn_conv_destroy(cudnn_conv *conv);

// Whether cuDNN can do this pass. `conv` may be null.
bool cudnn_conv_has(const cudnn_conv *conv, conv_pass pass);

// Queues the pass. CONV_OUTPUT includes the bias and the activation.
levada_status cudnn_conv_run(const cudnn_conv *conv, conv_pass pass, const nn_conv_arrays *arrays, levada_error *error);

#endif
