// Stable-Baselines3's NatureCNN with dense layers after it, as an nn_network: three convolutions, the layer that gives
// the features, and then the layers of a plain network. A layer's inputs are the weights of one filter, in the order
// of conv.h, and its rows have no padding.
#ifndef LEVADA_NN_CONV_NATURE_H
#define LEVADA_NN_CONV_NATURE_H

#include "workloads/nn/conv/conv.h"

enum { NN_NATURE_CONVOLUTIONS = 3, NN_NATURE_LAYERS = 4, NN_NATURE_LEAST_SIDE = 36 };

// Puts those layers in front of the plain `network`, whose inputs become the features. Both sides of `pictures` are at
// least NN_NATURE_LEAST_SIDE, and the network has room for the layers.
void nn_nature_prepend(nn_network *network, nn_pictures pictures);

nn_conv_shape nn_nature_shape(const nn_network *network, size_t layer, size_t batch);

// The 32-bit words of one sample's pictures.
static inline size_t nn_pictures_words(nn_pictures p) { return p.frames * ((p.channels * p.height * p.width + 3) / 4); }

// Turns each of `count` matrices [rows][columns], as between a filter's two orders.
void nn_transpose_each(float *to, const float *from, size_t count, size_t rows, size_t columns);

// As nn_network_export and nn_network_import, in PyTorch's order of weights. The first layers are named as a sibling
// of the last part of `prefix`: A.features_extractor.cnn.0.weight, and after it A.B.0.weight.
levada_status nn_nature_export(const nn_network *network, const float *block, const char *prefix,
                               levada_tensors *tensors, levada_error *error);
levada_status nn_nature_import(const nn_network *network, float *block, const char *prefix,
                               const levada_tensors *tensors, levada_error *error);

#endif
