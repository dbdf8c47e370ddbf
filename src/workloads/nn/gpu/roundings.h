// Under NN_BF16, layers.cl stores hidden layers and their gradients as bf16, and a product beside one takes bf16
// operands: copies of the parameters, made when a phase starts, and of fields, made when they are needed. Sweeps read
// the float32 parameters.
#ifndef LEVADA_NN_GPU_ROUNDINGS_H
#define LEVADA_NN_GPU_ROUNDINGS_H

#include "workloads/nn/gpu/matrices.h"

// A bf16 copy of parameters, which is good for one phase.
typedef struct rounded_copy {
  size_t weights, biases; // 0 until reserved.
  const nn_pass *phase;
} rounded_copy;

typedef struct model_copies {
  rounded_copy weights[NN_MAX_LAYERS], targets[NN_MAX_LAYERS];
  rounded_copy mirror;    // Of layer 0.
  size_t inputs, outputs; // For the fields of thick inputs, and of the gradient of thick outputs.
} model_copies;

typedef struct roundings {
  gpu_script *script;
  const nn_pass *phase; // The first pass of the one that is being written.
  text calls;           // That make copies, for the next kernel.
  size_t blocks;
  model_copies copies[NN_MAX_MODELS];
} roundings;

// Adds to `calls` the copies of the parameters that the phase from `first` multiplies by.
void roundings_start_phase(roundings *self, const nn_pass *first);
// Gives `calls` a kernel, if there are any.
void roundings_emit(roundings *self);
// Emits a copy of some fields, and returns where it goes. Reserves `*place` if it is 0.
matrix roundings_emit_field(roundings *self, matrix field, size_t *place);

// The copy of the weights, or the targets, that a route reads. The phase must have made it to get its matrix.
rounded_copy *roundings_copy_of(roundings *self, const nn_route *route, size_t layer);
matrix roundings_matrix(const roundings *self, const rounded_copy *own, size_t width);

#endif
