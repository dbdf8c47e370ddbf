// Slicing a convolution by its filters. Slices by rows each read all the weights, which is slow where those are far
// larger than the pictures.
#ifndef LEVADA_NN_LAYERS_FILTERS_H
#define LEVADA_NN_LAYERS_FILTERS_H

#include "workloads/nn/layers/block.h"

// The output's pixels if the block is best sliced so; otherwise 0.
size_t nn_filters_pixels(const nn_block *block, size_t slices);

nn_range nn_filters_of(const nn_block *block, size_t slice, size_t slices);

// A block with the same ports that writes only those filters, densely, at the start of its output. It takes over the
// constants of `whole`, which is left to be destroyed. Null when memory runs out.
nn_block *nn_filters_slice(nn_block *whole, size_t slice, size_t slices);

#endif
