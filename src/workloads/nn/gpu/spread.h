// Generates the calls of spreading.cl, for a recipe whose model 0 has a spread (network.h). Places count floats.
#ifndef LEVADA_NN_GPU_SPREAD_H
#define LEVADA_NN_GPU_SPREAD_H

#include "workloads/nn/gpu/script.h"

static inline bool gpu_spreads(const gpu_script *script, size_t model) {
  return script->recipe->models[model].network.spread != 0;
}

// Reserves the matrices, before any kernel is written.
void gpu_spread_reserve(gpu_script *script);
// Appends to an open kernel the draws of the next update, for when the host has written weights.
void gpu_spread_refresh(gpu_script *script);

// For rows.cl: appends what follows the last layer's product, forward or back. The last hidden layer, or its gradient,
// is at `hidden` in the shared array of that name.
void gpu_spread_in_rows(const gpu_script *script, text *out, const nn_route *route, size_t hidden);
// For layers.cl: the same as a kernel. Going back, the gradient is at `gradient`.
void gpu_spread_in_layers(gpu_script *script, const nn_route *route, size_t gradient);

// The kernel that steps the table. It follows the way back, while the last hidden layer is still kept.
void gpu_spread_step(gpu_script *script, const nn_route *route);

#endif
