#include "workloads/nn/cpu/tile.h"

#include "engine/base/sizes.h"

#include <stdlib.h>

uint32_t *nn_every_unit(size_t count) {
  uint32_t *units = calloc(size_max(count, 1), sizeof *units);
  for (size_t i = 0; units && i < count; i++) units[i] = (uint32_t)i;
  return units;
}

void nn_tile_plan_init(nn_tile_plan *plan, const nn_network *network, const nn_kernels *kernels,
                       const uint32_t *every_unit, size_t *used) {
  *plan = (nn_tile_plan){network, kernels, every_unit};
  for (size_t l = 0; l + 1 < network->layer_count; l++) {
    size_t width = network->layers[l].outputs;
    plan->values[l] = *used;
    plan->live[l] = *used + width * kernels->tile;
    *used = round_up(plan->live[l] + width + 1, 16);
  }
}

nn_units nn_tile_live(const nn_tile_plan *plan, const float *tile, size_t layer) {
  if (nn_layer_activation(plan->network, layer) != NN_RELU)
    return (nn_units){plan->every_unit, plan->network->layers[layer].outputs};
  const uint32_t *list = (const uint32_t *)(tile + plan->live[layer]);
  return (nn_units){list + 1, list[0]};
}

void nn_tile_forward(const nn_tile_plan *plan, const float *block, float *tile, const float *inputs, float *outputs) {
  const nn_network *network = plan->network;
  nn_units live = {plan->every_unit, nn_inputs(network)};
  for (size_t l = 0; l < network->layer_count; l++) {
    nn_matrix matrix = nn_layer_matrix(&network->layers[l], block);
    nn_activation activation = nn_layer_activation(network, l);
    float *values = activation == NN_LINEAR ? outputs : tile + plan->values[l];
    uint32_t *list = (uint32_t *)(tile + plan->live[l]);
    size_t count = plan->kernels->forward(&matrix, inputs, live, activation, values, list + 1);
    if (activation == NN_RELU) list[0] = (uint32_t)count;
    live = nn_tile_live(plan, tile, l);
    inputs = values;
  }
}

const float *nn_tile_back_through(const nn_tile_plan *plan, const float *block, float *tile, const float *deltas,
                                  size_t layer) {
  const nn_dense *shape = &plan->network->layers[layer];
  float *values = tile + plan->values[layer - 1];
  plan->kernels->backward(block + shape->weights, shape->stride, deltas, nn_tile_live(plan, tile, layer),
                          nn_layer_activation(plan->network, layer - 1), values, nn_tile_live(plan, tile, layer - 1));
  return values;
}

const float *nn_tile_backward(const nn_tile_plan *plan, const float *block, float *tile, const float *deltas) {
  for (size_t l = plan->network->layer_count - 1; l > 0; l--)
    deltas = nn_tile_back_through(plan, block, tile, deltas, l);
  return deltas;
}
