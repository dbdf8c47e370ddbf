// A block: the consecutive layers that one actor runs, with their values numbered afresh so that it stands alone.
#ifndef LEVADA_NN_LAYERS_BLOCK_H
#define LEVADA_NN_LAYERS_BLOCK_H

#include "engine/graph/travel.h"
#include "workloads/nn/layers/net.h"
#include "workloads/nn/layers/slice.h"

// The first `input_count` values enter by ports, and the next `output_count` leave by them.
typedef struct nn_block_head {
  size_t layer_count, value_count, input_count, output_count;
  bool tf32;
  bool flushes; // Denormal numbers may count as zero.
} nn_block_head;

// It is its actor's context.
typedef struct nn_block {
  nn_block_head head;
  nn_layer *layers;
  nn_value *values;
  levada_port *ports;
  char (*port_names)[8];
  nn_slice *part; // If set, all that the actor computes of its one layer.
  void *made_up;  // The constants of a block that arrived hollow.
  levada_actor_type type;
} nn_block;

// Leaves the layers, the values and the ports' shapes to be filled in. Null when memory runs out.
nn_block *nn_block_create(const nn_block_head *head);
void nn_block_destroy(nn_block *block);

// Once the block is filled in.
const levada_actor_type *nn_block_type(nn_block *block);

static inline size_t nn_block_ports(const nn_block *block) {
  return block->head.input_count + block->head.output_count;
}

// The layers that a firing runs.
size_t nn_block_steps(const nn_block *block);
const nn_layer *nn_block_step(const nn_block *block, size_t step);

static inline size_t nn_value_bytes(const nn_value *value) { return value->count * nn_type_bytes(value->type); }

// For every kind of device.
extern const levada_variant nn_block_variant;

extern const actor_travel nn_block_travel;

#endif
