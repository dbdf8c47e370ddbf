// Takes batches of pictures through a network of nature.h, and gradients back, on any device.
#ifndef LEVADA_NN_CONV_CNN_H
#define LEVADA_NN_CONV_CNN_H

#include "workloads/nn/conv/nature.h"

typedef struct nn_cnn nn_cnn;

// `network` must outlive it. `passes_back` of the options is not read. Destroy `*out_cnn` also after a failure.
levada_status nn_cnn_create(const nn_network *network, size_t batch, nn_conv_options options, nn_cnn **out_cnn,
                            levada_error *error);
void nn_cnn_destroy(nn_cnn *cnn);

// The samples' pictures are `stride` words apart. `outputs` is [batch][outputs].
levada_status nn_cnn_forward(nn_cnn *cnn, nn_array block, nn_array pictures, size_t stride, nn_array outputs,
                             levada_error *error);

// Goes back through the latest forward pass, from its outputs' gradient, and fills a block of `gradients`.
levada_status nn_cnn_backward(nn_cnn *cnn, nn_array block, nn_array output_gradient, nn_array gradients,
                              levada_error *error);

#endif
