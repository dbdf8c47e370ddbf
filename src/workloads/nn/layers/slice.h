// Cutting a layer into smaller ones that each write one range of its output.
#ifndef LEVADA_NN_LAYERS_SLICE_H
#define LEVADA_NN_LAYERS_SLICE_H

#include "workloads/nn/layers/layer.h"

// The elements [begin, end) of a value.
typedef struct nn_range {
  size_t begin, end;
} nn_range;

// `layer` takes each operand from the beginning of its range. It is not to be run if the output's range is empty.
typedef struct nn_slice {
  nn_layer layer;
  nn_range inputs[NN_MAX_INPUTS], output;
} nn_slice;

// The outputs of slices 0 to `slices` - 1 follow each other and make up the whole. False if the layer cannot be cut.
bool nn_layer_slice(const nn_layer *layer, size_t slice, size_t slices, nn_slice *out_slice);

#endif
