// A network for inference: layers in an order that can run, and the values between them. All shapes are fixed.
#ifndef LEVADA_NN_LAYERS_NET_H
#define LEVADA_NN_LAYERS_NET_H

#include "workloads/nn/layers/layer.h"

typedef struct nn_value {
  levada_dtype type;
  size_t count;         // Elements; at least 1.
  const void *constant; // Null unless it is known before the run. Aligned to its type.
} nn_value;

// One of a network's inputs or outputs, dense and in row-major order.
typedef struct nn_terminal {
  const char *name;
  levada_shape shape;
  bool boolean;   // Its bytes are truth values.
  bool batched;   // Its first axis is the batch: the symbolic one, or if there is none, the first input's first axis.
  uint32_t value; // NN_ABSENT if it has no elements. An output's is a constant, or a layer writes it for it alone.
} nn_terminal;

// Every layer reads at least one value that is not constant, and its output is used.
typedef struct nn_net {
  nn_value *values;
  nn_layer *layers;
  nn_terminal *inputs, *outputs;
  size_t value_count, layer_count, input_count, output_count;
} nn_net;

#endif
