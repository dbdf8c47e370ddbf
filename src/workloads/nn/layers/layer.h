// The layers that a network for inference is lowered to. A layer is plain data with no pointer, so it can be compared,
// hashed and sent to another rank. It carries its whole geometry, reads no value's shape, and has one dense output.
#ifndef LEVADA_NN_LAYERS_LAYER_H
#define LEVADA_NN_LAYERS_LAYER_H

#include <levada/tensors.h>

enum { NN_MAX_INPUTS = 40 };
#define NN_ABSENT UINT32_MAX

// Applied last, to a float32 result.
typedef enum nn_curve_kind {
  NN_CURVE_NONE,
  NN_CURVE_RELU,
  NN_CURVE_CLIP,  // Between a and b.
  NN_CURVE_LEAKY, // a * x below zero.
  NN_CURVE_SIGMOID,
  NN_CURVE_TANH,
  NN_CURVE_HARD_SIGMOID, // a * x + b, between 0 and 1.
  NN_CURVE_HARD_SWISH,   // x times the hard sigmoid.
  NN_CURVE_SILU,
  NN_CURVE_GELU, // With erf.
  NN_CURVE_GELU_TANH,
} nn_curve_kind;

typedef struct nn_curve {
  nn_curve_kind kind;
  float a, b;
} nn_curve;

// A window that slides over pictures [batch][size[0]][size[1]][channels]. Output y starts at input y * stride - before,
// and cells outside the picture are padding.
typedef struct nn_window {
  size_t batch, channels;
  size_t size[2], out[2], kernel[2], stride[2], dilation[2], before[2], after[2];
} nn_window;

// Inputs: pictures, weights [filters][kernel[0]][kernel[1]][channels / groups], and optionally biases [filters] and an
// addend of the output's shape. The output is curve(convolution + biases + addend).
typedef struct nn_convolution {
  nn_window window;
  size_t filters, groups;
} nn_convolution;

// A mean divides by its cells in the picture; a padded one also counts those within `before` and `after`.
typedef enum nn_pool_kind { NN_POOL_MAX, NN_POOL_MEAN, NN_POOL_PADDED_MEAN } nn_pool_kind;
typedef struct nn_pool {
  nn_window window;
  nn_pool_kind kind;
} nn_pool;

// Inputs: a [rows][depth], b [depth][columns], and optionally biases [columns] and an addend of the output's shape. The
// output, [stack[0]][stack[1]][rows][columns], is curve(scale * a b + biases + addend).
typedef struct nn_product {
  size_t stack[2], rows, depth, columns;
  size_t a_steps[2], b_steps[2]; // Elements between matrices along each axis of the stack; 0 repeats one.
  bool a_transposed, b_transposed;
  float scale;
} nn_product;

// Output element (i0, i1, ...) reads element start + i0 * steps[0] + i1 * steps[1] + ... of an input.
typedef struct nn_view {
  int64_t start, steps[LEVADA_MAX_RANK];
} nn_view;

typedef enum nn_map_op {
  // Of one input. A copy moves bytes, and a cast converts as ONNX's does.
  NN_COPY,
  NN_CAST,
  NN_NEG,
  NN_ABS,
  NN_SIGN,
  NN_FLOOR,
  NN_CEIL,
  NN_ROUND,
  NN_RECIPROCAL,
  NN_SQRT,
  NN_EXP,
  NN_LOG,
  NN_SIN,
  NN_COS,
  NN_ERF,
  NN_SOFTPLUS,
  NN_ELU, // b * x above zero, and b * a * (exp(x) - 1) below.
  // Of two. A comparison gives bytes of 0 or 1.
  NN_ADD,
  NN_SUB,
  NN_MUL,
  NN_DIV,
  NN_POW,
  NN_MIN,
  NN_MAX,
  NN_MOD,  // With the divisor's sign.
  NN_FMOD, // With the dividend's.
  NN_PRELU,
  NN_EQUAL,
  NN_LESS,
  NN_LESS_EQUAL,
  // Of three.
  NN_MUL_ADD,
  NN_WHERE, // The first is bytes.
} nn_map_op;

typedef struct nn_map {
  nn_map_op op;
  size_t rank, sizes[LEVADA_MAX_RANK];
  nn_view views[3];
  float a, b;
} nn_map;

// The layers below see their first input as [outer][length][inner].
typedef struct nn_axis {
  size_t outer, length, inner;
} nn_axis;

// The last four give int64.
typedef enum nn_reduce_op {
  NN_REDUCE_SUM,
  NN_REDUCE_MEAN,
  NN_REDUCE_PRODUCT,
  NN_REDUCE_MAX,
  NN_REDUCE_MIN,
  NN_FIRST_MAX,
  NN_FIRST_MIN,
  NN_LAST_MAX,
  NN_LAST_MIN,
} nn_reduce_op;
typedef struct nn_reduce {
  nn_axis axis;
  nn_reduce_op op;
} nn_reduce;

typedef enum nn_norm_op {
  NN_SOFTMAX,
  NN_LOG_SOFTMAX,
  NN_STANDARDIZE, // (x - mean) / sqrt(variance + epsilon), with optional inputs of scales and biases, [length].
  NN_LOCAL,       // ONNX's LRN: x / (epsilon + alpha / size * the sum of `size` neighbours' squares) ^ beta.
} nn_norm_op;
typedef struct nn_norm {
  nn_axis axis;
  nn_norm_op op;
  size_t size;
  float epsilon, alpha, beta;
} nn_norm;

// The second input is `count` indices, int64, and the output is [outer][count][inner]. A negative index counts from the
// end, and one out of range fails the run.
typedef struct nn_gather {
  nn_axis axis;
  size_t count;
} nn_gather;

// Input i is [outer][widths[i]], and their rows are laid side by side.
typedef struct nn_concat {
  size_t outer, widths[NN_MAX_INPUTS];
} nn_concat;

typedef enum nn_layer_kind {
  NN_CONVOLUTION,
  NN_POOL,
  NN_PRODUCT,
  NN_MAP,
  NN_REDUCE,
  NN_NORM,
  NN_GATHER,
  NN_CONCAT,
} nn_layer_kind;

// Zero it before filling it in, so that equal layers have equal bytes. No size is 0.
typedef struct nn_layer {
  char name[64]; // Of the node that it came from.
  nn_layer_kind kind;
  uint32_t input_count, inputs[NN_MAX_INPUTS], output; // Values of its net. An optional input may be NN_ABSENT.
  levada_dtype type, output_type;                      // Of the data that it reads, and of what it writes.
  nn_curve curve;                                      // For a convolution, a product or a map.
  union {
    nn_convolution convolution;
    nn_pool pool;
    nn_product product;
    nn_map map;
    nn_reduce reduce;
    nn_norm norm;
    nn_gather gather;
    nn_concat concat;
  };
} nn_layer;

static inline bool nn_layer_has_input(const nn_layer *layer, size_t index) {
  return index < layer->input_count && layer->inputs[index] != NN_ABSENT;
}

size_t nn_type_bytes(levada_dtype type);

// The elements of its output.
size_t nn_layer_elements(const nn_layer *layer);

// Two for each multiplication with its addition, and one for each element of a layer that has none.
double nn_layer_flops(const nn_layer *layer);

// Computes any layer in plain C, on the calling thread. `inputs` is as `layer->inputs`, with null for an absent one.
// Sums of floats are kept in double. A NaN wins every minimum and maximum. Integers wrap, and dividing one by zero
// gives 0. A float becomes an integer by dropping its fraction, stopping at the ends of 64 bits and wrapping; NaN gives
// 0.
levada_status nn_layer_compute(const nn_layer *layer, const void *const *inputs, void *output, levada_error *error);

#endif
