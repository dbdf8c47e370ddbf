// The dense kernels of one instruction set.
//
// They work on tiles: `tile` samples side by side, stored [feature][tile]. Vectors run along the samples and weights
// are broadcast, so weights need no packing, thin layers fill the vectors, and a unit that is zero for a whole tile
// (half of them, under ReLU) is left out of a product by leaving it out of a list.
#ifndef LEVADA_NN_CPU_KERNELS_H
#define LEVADA_NN_CPU_KERNELS_H

#include "workloads/nn/network.h"

// Rising unit numbers.
typedef struct nn_units {
  const uint32_t *items;
  size_t count;
} nn_units;

// A layer's parameters: weights [outputs][stride] and biases [outputs].
typedef struct nn_matrix {
  const float *weights, *biases;
  size_t outputs, stride;
} nn_matrix;

// A layer's gradient over a batch, for some of its outputs.
typedef struct nn_gradient_task {
  nn_units rows;
  const float *deltas; // The outputs' gradient in the first tile.
  size_t tile_floats, tiles;
  const float *panels;     // The inputs, as `to_panels` leaves them.
  float *weights, *biases; // Written.
  size_t stride;
  size_t idle; // Lanes at the end of the last tile whose deltas are known to be zero.
} nn_gradient_task;

// Adam over `count` floats, a multiple of NN_BLOCK_FLOATS, and then the target's move.
typedef struct nn_adam_task {
  float *weights, *targets, *means, *squares;
  const float *gradients;
  size_t count;
  float scale, step, root, tau;
} nn_adam_task;

typedef struct nn_kernels {
  size_t tile;
  size_t rows; // That one call of the micro-kernel computes.
  // y = activation(W x + b), where x is zero outside `inputs`. Under NN_RELU, lists the outputs that are not all zero
  // in `out_live` and returns their number.
  size_t (*forward)(const nn_matrix *layer, const float *x, nn_units inputs, nn_activation activation, float *y,
                    uint32_t *out_live);
  // For each of `inputs`, replaces the activation in `x` by the gradient from before that activation. `deltas` is zero
  // outside `outputs`.
  void (*backward)(const float *weights, size_t stride, const float *deltas, nn_units outputs, nn_activation activation,
                   float *x, nn_units inputs);
  // Transposes a tile into panels of `tile` features, each [sample][tile] and `panel_floats` apart; pads with zeros.
  void (*to_panels)(const float *x, size_t features, float *panels, size_t panel_floats);
  // Returns the sum of the squares of what it wrote.
  float (*gradient)(const nn_gradient_task *task);
  void (*adam)(const nn_adam_task *task);
  // One sample. `x` is padded with zeros to `stride`, and `y` has room for a whole number of tiles.
  void (*forward_one)(const nn_matrix *layer, const float *x, nn_activation activation, float *y);
  // The same, but `forward` and `backward` leave the second half of a tile's lanes alone.
  const struct nn_kernels *half;
} nn_kernels;

extern const nn_kernels nn_kernels_plain, nn_kernels_avx2, nn_kernels_avx512, nn_kernels_neon;

// The best that this machine and LEVADA_ISA allow.
levada_status nn_kernels_choose(const nn_kernels **out_kernels, levada_error *error);

#endif
