// For the generators of layers.cl: where a layer's matrices lie, and which of its kernels takes the layer.
#ifndef LEVADA_NN_GPU_MATRICES_H
#define LEVADA_NN_GPU_MATRICES_H

#include "engine/base/sizes.h"
#include "workloads/nn/gpu/script.h"

enum { THREADS = 256, THIN_INPUTS = 32, THIN_OUTPUTS = 8 }; // As in layers.cl.

// As layers_matrix.
typedef struct matrix {
  size_t start, stride, width;
  bool bf16;
} matrix;

// The matrix of bf16 or of floats whose rows are the least multiple of 16 bytes apart.
static inline matrix packed_matrix(size_t start, size_t width, bool bf16) {
  return (matrix){start, round_up(width, bf16 ? 8 : 4), width, bf16};
}

static inline size_t row_floats(matrix m) { return m.bf16 ? m.stride / 2 : m.stride; }

// spreading.cl reads and writes a hidden layer as floats.
static inline bool stores_bf16(const gpu_script *script, const nn_network *network) {
  return script->recipe->precision == NN_BF16 && network->layer_count > 1 && !network->spread;
}

// `width` floats of every sample, from `place` on.
static inline matrix field_matrix(const gpu_script *script, size_t place, size_t width) {
  return (matrix){script->fields + place, round_up(nn_sample_floats(script->recipe), 4), width};
}

// The outputs of `layer`, or their gradient; the last layer's are in the fields.
static inline matrix outputs_of(const gpu_script *script, const nn_route *route, size_t layer) {
  size_t width = gpu_network_of(script, route)->layers[layer].outputs;
  if (layer + 1 == gpu_network_of(script, route)->layer_count) return field_matrix(script, route->outputs, width);
  return packed_matrix(script->kept[route->model].values[layer], width,
                       stores_bf16(script, gpu_network_of(script, route)));
}

static inline matrix inputs_of(const gpu_script *script, const nn_route *route, size_t layer) {
  if (layer == 0) return field_matrix(script, route->inputs, nn_inputs(gpu_network_of(script, route)));
  return outputs_of(script, route, layer - 1);
}

static inline matrix weights_of(const gpu_script *script, const nn_route *route, size_t layer, nn_block block) {
  const nn_dense *shape = &gpu_network_of(script, route)->layers[layer];
  return (matrix){script->learner->blocks[route->model][block] + shape->weights, shape->stride, shape->inputs};
}

static inline size_t biases_of(const gpu_script *script, const nn_route *route, size_t layer, nn_block block) {
  return script->learner->blocks[route->model][block] + gpu_network_of(script, route)->layers[layer].biases;
}

// The transposed weights of `layer`.
static inline matrix mirror_of(const gpu_script *script, const nn_route *route, size_t layer) {
  const gpu_kept *kept = &script->kept[route->model];
  return packed_matrix(kept->mirror + kept->layer_mirrors[layer], gpu_network_of(script, route)->layers[layer].outputs,
                       false);
}

static inline nn_block block_of(const nn_route *route) {
  return route->pass->kind == NN_TARGET ? NN_TARGETS : NN_WEIGHTS;
}

// Whether the sweep over layer 0 takes that layer's weight gradient too.
static inline bool has_thin_inputs(const gpu_script *script, const nn_route *route) {
  return nn_inputs(gpu_network_of(script, route)) <= THIN_INPUTS;
}

// Whether the sweep over the last hidden layer does all of the last layer's work.
static inline bool has_thin_outputs(const gpu_script *script, const nn_route *route) {
  return gpu_network_of(script, route)->layer_count > 1 && nn_outputs(gpu_network_of(script, route)) <= THIN_OUTPUTS &&
         !gpu_network_of(script, route)->spread;
}

// A layer goes forward by layers_contract, or else by layers_expand, or else by a product.
static inline bool contracts(const nn_network *network, size_t l) {
  return l > 0 && l + 1 == network->layer_count && nn_outputs(network) <= THIN_OUTPUTS;
}

static inline bool expands(const nn_network *network, size_t l) { return network->layers[l].inputs <= THIN_INPUTS; }

#endif
