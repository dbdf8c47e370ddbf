#include "workloads/nn/layers/block.h"

#include "engine/graph/graph.h"
#include "workloads/nn/layers/method.h"

#include <stdio.h>
#include <stdlib.h>

nn_block *nn_block_create(const nn_block_head *head) {
  nn_block *block = calloc(1, sizeof *block);
  if (!block) return NULL;
  block->head = *head;
  size_t ports = nn_block_ports(block);
  block->layers = calloc(head->layer_count, sizeof *block->layers);
  block->values = calloc(head->value_count, sizeof *block->values);
  block->ports = calloc(ports + 1, sizeof *block->ports);
  block->port_names = calloc(ports + 1, sizeof *block->port_names);
  if (!block->layers || !block->values || !block->ports || !block->port_names) {
    nn_block_destroy(block);
    return NULL;
  }
  for (size_t p = 0; p < ports; p++) {
    bool input = p < head->input_count;
    uint8_t number = (uint8_t)(input ? p : p - head->input_count);
    snprintf(block->port_names[p], sizeof *block->port_names, "%s%.0u", input ? "in" : "out", number);
    block->ports[p] = (levada_port){block->port_names[p], input ? LEVADA_INPUT : LEVADA_OUTPUT, .rate = {1}};
  }
  return block;
}

void nn_block_destroy(nn_block *block) {
  if (!block) return;
  free(block->layers);
  free(block->values);
  free(block->ports);
  free(block->port_names);
  free(block->part);
  free(block->made_up);
  free(block);
}

size_t nn_block_steps(const nn_block *block) {
  return block->part ? block->part->output.end > block->part->output.begin : block->head.layer_count;
}

const nn_layer *nn_block_step(const nn_block *block, size_t step) {
  return block->part ? &block->part->layer : &block->layers[step];
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  actor->one_by_one = true;
  actor_set_travel(actor, &nn_block_travel);
  return LEVADA_OK;
}

static const levada_setting settings[] = {
    {"digest", .help = "of its layers, by which the planner's cache tells it from another of the same name"},
    {0},
};

const levada_actor_type *nn_block_type(nn_block *block) {
  const levada_variant *accelerated = &nn_block_variant;
  for (size_t step = 0; step < nn_block_steps(block); step++)
    if (!nn_on_gpu.takes(nn_block_step(block, step))) accelerated = NULL;
  block->type = (levada_actor_type){sizeof block->type,
                                    "layers",
                                    "Runs consecutive layers of a network",
                                    block->ports,
                                    settings,
                                    LEVADA_TEAM | (block->head.flushes ? 0 : LEVADA_DENORMALS),
                                    &nn_block_variant,
                                    accelerated,
                                    accelerated,
                                    describe};
  return &block->type;
}
