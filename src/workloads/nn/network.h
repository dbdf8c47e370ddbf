// A dense network's shape, and where its parameters lie in one flat block. The layout is the same on every device.
#ifndef LEVADA_NN_NETWORK_H
#define LEVADA_NN_NETWORK_H

#include <levada/random.h>
#include <levada/tensors.h>

enum {
  NN_MAX_LAYERS = 65,
  NN_MAX_HEADS = 2,
  NN_BLOCK_FLOATS = 64, // A network's block is a whole number of these.
};

typedef struct nn_dense {
  size_t inputs, outputs;
  size_t stride;          // Floats between rows of the weights: `inputs` rounded up to 4. Padding is always zero.
  size_t weights, biases; // Where [outputs][stride] and [outputs] start, in floats.
} nn_dense;

// `frames` pictures of bytes, each [channels][height][width] and padded to whole 32-bit words.
typedef struct nn_pictures {
  size_t frames, channels, height, width;
} nn_pictures;

// Every layer but the last is followed by the activation.
typedef struct nn_network {
  size_t layer_count;
  nn_dense layers[NN_MAX_LAYERS];
  bool tanh; // Otherwise ReLU.
  size_t floats;
  // If `trunk` is set, the hidden layers are saved under PREFIX.TRUNK, and equal parts of the last under PREFIX.HEAD.
  const char *trunk, *heads[NN_MAX_HEADS];
  size_t spread; // Where its table (spread.cl) starts, which is saved as PREFIX.log_std; 0 for none.
  bool expln;
  nn_pictures pictures; // Zeros, unless it takes those through the layers of conv/nature.h.
} nn_network;

void nn_network_init(nn_network *network, size_t inputs, const size_t *hidden, size_t hidden_count, size_t outputs,
                     bool tanh);

static inline size_t nn_inputs(const nn_network *network) { return network->layers[0].inputs; }
static inline size_t nn_outputs(const nn_network *network) { return network->layers[network->layer_count - 1].outputs; }
size_t nn_widest_output(const nn_network *network);
static inline const nn_dense *nn_last_layer(const nn_network *network) {
  return &network->layers[network->layer_count - 1];
}

// Adds a spread to a network that has a hidden layer. In a learner, its outputs are then followed by their noises and
// their variances, under one exploration matrix for each update; so are their gradients.
void nn_network_add_spread(nn_network *network, bool expln);
static inline size_t nn_spread_floats(const nn_network *network) {
  return network->spread ? nn_last_layer(network)->inputs * nn_outputs(network) : 0;
}

// Kernels know these by the same numbers.
typedef enum nn_activation { NN_LINEAR, NN_RELU, NN_TANH } nn_activation;

static inline nn_activation nn_layer_activation(const nn_network *network, size_t layer) {
  if (layer + 1 == network->layer_count) return NN_LINEAR;
  return network->tanh ? NN_TANH : NN_RELU;
}

// Draws a zeroed block as PyTorch's Linear does: uniform within 1 / sqrt(inputs).
void nn_network_randomize(const nn_network *network, float *block, levada_random *random);

// Turns a last layer of advantages and then a value into one that gives value + advantage - the mean advantage, with
// one output fewer.
void nn_network_fold_duel(nn_network *network, float *block);

// Turns a last layer of several rows of `columns` outputs into one that gives the mean of each column.
void nn_network_fold_mean(nn_network *network, float *block, size_t columns);

// Between a block and tensors named as in a PyTorch Sequential: PREFIX.0.weight, PREFIX.0.bias, PREFIX.2.weight...
// A network with no inputs is the one tensor PREFIX.
levada_status nn_network_export(const nn_network *network, const float *block, const char *prefix,
                                levada_tensors *tensors, levada_error *error);
levada_status nn_network_import(const nn_network *network, float *block, const char *prefix,
                                const levada_tensors *tensors, levada_error *error);

// As levada_tensors_get, for floats that must all be finite.
levada_status nn_parameters_get(const levada_tensors *tensors, const char *name, const levada_shape *shape,
                                const float **out_values, levada_error *error);

#endif
