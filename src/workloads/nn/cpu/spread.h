// A network's spread (network.h) in the CPU learner. Only model 0 may have one, and it must lead its step.
#ifndef LEVADA_NN_CPU_SPREAD_H
#define LEVADA_NN_CPU_SPREAD_H

#include "workloads/nn/cpu/workspace.h"

// Reserves its memory, and adds to the floats `*used` in each tile.
void cpu_spread_lay_out(cpu_workspace *work, nn_learner *learner, size_t *used);

// Makes the matrices of the update that has just begun.
void cpu_spread_draw(const cpu_workspace *work);

// Follows a forward pass that wrote `outputs`.
void cpu_spread_forward(const cpu_workspace *work, size_t index, float *outputs);

// Takes the place of nn_tile_backward in an NN_LEARN pass.
void cpu_spread_backward(const cpu_workspace *work, size_t index, const float *deltas);

// Writes the table's gradient once every tile went back, and returns the sum of its squares.
float cpu_spread_gradient(const cpu_workspace *work, const nn_route *route);

#endif
