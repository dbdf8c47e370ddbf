// Where a network is cut into blocks.
#ifndef LEVADA_NN_LAYERS_CUTS_H
#define LEVADA_NN_LAYERS_CUTS_H

#include "workloads/nn/layers/net.h"

#include <levada/actor.h>

// Layer i runs at time i + 1. An input is written at time 0, and an output is read after the last layer.
typedef struct nn_life {
  size_t written, last_read;
} nn_life;

typedef struct nn_cuts {
  nn_life *lives; // By value.
  size_t *ends;   // The block that starts with layer i ends before layer `ends[i]`.
} nn_cuts;

// There are more than `most` blocks only if fewer would need too many ports. Deinit it also after a failure.
levada_status nn_cuts_init(nn_cuts *cuts, const nn_net *net, size_t most, levada_error *error);
void nn_cuts_deinit(nn_cuts *cuts);

// Lists the values that enter the layers [first, end) and then those that leave them; false if there are too many.
typedef struct nn_border {
  size_t input_count, count;
  uint32_t values[LEVADA_MAX_PORTS];
} nn_border;
bool nn_cuts_border(const nn_cuts *cuts, const nn_net *net, size_t first, size_t end, nn_border *out_border);

// Roughly its time, in the time of one operation.
double nn_layer_effort(const nn_net *net, const nn_layer *layer);

#endif
