// The inference kernels of one instruction set. Vectors run along channels. All keep a NaN, take pointers of any
// alignment, and touch no float beyond those that they are told of.
#ifndef LEVADA_NN_LAYERS_CPU_KERNELS_H
#define LEVADA_NN_LAYERS_CPU_KERNELS_H

#include "workloads/nn/layers/layer.h"

#include <stddef.h>

// Where sums go, as curve(sum + biases + addend). Biases run along a row, and either may be null.
typedef struct cpu_outlet {
  float *output;
  const float *biases, *addend;
  size_t stride; // Floats between rows, in the output and the addend.
  nn_curve curve;
} cpu_outlet;

static inline cpu_outlet cpu_outlet_at(cpu_outlet outlet, size_t row, size_t column) {
  outlet.output += row * outlet.stride + column;
  if (outlet.biases) outlet.biases += column;
  if (outlet.addend) outlet.addend += row * outlet.stride + column;
  return outlet;
}

// The left side of a product. A row is `run_count` runs of `run_length` floats, which start at rows[i] + runs[j].
typedef struct cpu_rows {
  const float *const *rows;
  const size_t *runs;
  size_t count, run_count, run_length;
} cpu_rows;

// Such rows times one panel of `columns`, whose own rows are padded to whole vectors.
typedef struct cpu_block {
  cpu_rows left;
  const float *panel;
  size_t columns;
  cpu_outlet outlet;
  const float *ahead; // What the next block will read, to be fetched meanwhile.
  size_t ahead_floats;
} cpu_block;

// Cells [rows][columns] of a picture, each of `channels` floats. Steps are in floats.
typedef struct cpu_cells {
  const float *first;
  size_t rows, columns, row_step, column_step, channels;
} cpu_cells;

// One output row of a convolution that has a filter for each channel.
typedef struct cpu_strip {
  const nn_window *window;
  const float *input, *weights; // At the first kernel row that lies in the picture. Weights are [row][column][channel].
  size_t kernel_rows;
  cpu_outlet outlet;
} cpu_strip;

// Winograd's F(side x side, 3 x 3), whose (side + 2)^2 points lie `step` floats apart, padded to whole vectors.
typedef struct cpu_winograd {
  size_t side;
  // `taps` is [9][count], and `count` is whole vectors.
  void (*weights)(const float *taps, size_t count, float *points, size_t step);
  void (*input)(const float *const *cells, size_t channels, float *points, size_t step);
  // Writes the tile's first `rows` by `columns` cells. A row of the picture is `width` rows of the outlet.
  void (*output)(const float *points, size_t step, size_t rows, size_t columns, size_t width, const cpu_outlet *outlet);
} cpu_winograd;

// An operand of a map over [rows][columns]. Along a row it is dense, or else one value.
typedef struct cpu_term {
  const float *first;
  ptrdiff_t row_step;
  bool repeats;
} cpu_term;

typedef struct cpu_kernels {
  size_t lanes, panel; // Floats in a vector, and the most columns of a block.
  void (*multiply)(const cpu_block *block);
  // One row times `columns` others, which lie side by side.
  void (*dots)(const float *row, const float *others, size_t depth, size_t columns, float *out);
  cpu_winograd winograd[2]; // Of sides 2 and 4.
  void (*depthwise)(const cpu_strip *strip);
  // Each channel's largest, or else its sum times `scale`.
  void (*fold)(const cpu_cells *cells, bool largest, float scale, float *out);
  // In place.
  void (*curve)(const nn_curve *curve, float *values, size_t count);
  // For the operations that CPU_MAPS lists; the output is dense.
  void (*map)(const nn_map *map, const cpu_term *terms, size_t rows, size_t columns, float *out);
  // One dense line of `norm->axis.length`. Scales and biases may be null.
  void (*normalize)(const nn_norm *norm, const float *x, const float *scales, const float *biases, float *out);
} cpu_kernels;

// X(operation, number of inputs)
#define CPU_MAPS(X)                                                                                                    \
  X(NN_COPY, 1)                                                                                                        \
  X(NN_NEG, 1)                                                                                                         \
  X(NN_ABS, 1)                                                                                                         \
  X(NN_RECIPROCAL, 1)                                                                                                  \
  X(NN_SQRT, 1)                                                                                                        \
  X(NN_EXP, 1)                                                                                                         \
  X(NN_ERF, 1)                                                                                                         \
  X(NN_ELU, 1)                                                                                                         \
  X(NN_ADD, 2) X(NN_SUB, 2) X(NN_MUL, 2) X(NN_DIV, 2) X(NN_MIN, 2) X(NN_MAX, 2) X(NN_PRELU, 2) X(NN_MUL_ADD, 3)

extern const cpu_kernels cpu_kernels_plain, cpu_kernels_avx2, cpu_kernels_avx512, cpu_kernels_neon;

#endif
