#include "workloads/nn/layers/filters.h"

#include <string.h>

enum { PICTURES, WEIGHTS, BIASES, ADDEND };
enum { UNIT = 16, LEAST_WEIGHTS = 1 << 19, WEIGHTS_A_VALUE = 12 };

static const nn_value *operand(const nn_block *block, size_t input) {
  return &block->values[block->layers->inputs[input]];
}

size_t nn_filters_pixels(const nn_block *block, size_t slices) {
  const nn_layer *layer = block->layers;
  if (block->head.layer_count != 1 || layer->kind != NN_CONVOLUTION || layer->convolution.groups != 1) return 0;
  const nn_value *weights = operand(block, WEIGHTS);
  size_t outputs = block->values[layer->output].count, filters = layer->convolution.filters;
  bool heavy = weights->count >= LEAST_WEIGHTS &&
               weights->count >= WEIGHTS_A_VALUE * (operand(block, PICTURES)->count + outputs);
  bool fixed = weights->constant && (!nn_layer_has_input(block->layers, BIASES) || operand(block, BIASES)->constant);
  return heavy && fixed && slices > 1 && filters >= UNIT * slices ? outputs / filters : 0;
}

nn_range nn_filters_of(const nn_block *block, size_t slice, size_t slices) {
  size_t filters = block->layers->convolution.filters, units = filters / UNIT;
  return (nn_range){units * slice / slices * UNIT, slice + 1 == slices ? filters : units * (slice + 1) / slices * UNIT};
}

// The three values that it adds follow the whole's own, which another input may still need as they are.
nn_block *nn_filters_slice(nn_block *whole, size_t slice, size_t slices) {
  size_t pixels = nn_filters_pixels(whole, slices), filters = whole->layers->convolution.filters;
  nn_range own = nn_filters_of(whole, slice, slices);
  size_t count = own.end - own.begin;
  nn_block_head head = whole->head;
  bool adds = nn_layer_has_input(whole->layers, ADDEND);
  head.layer_count += adds;
  head.value_count += 3;
  nn_block *block = nn_block_create(&head);
  if (!block) return NULL;
  for (size_t port = 0; port < nn_block_ports(block); port++) block->ports[port].shape = whole->ports[port].shape;
  memcpy(block->values, whole->values, whole->head.value_count * sizeof *block->values);
  block->made_up = whole->made_up;
  whole->made_up = NULL;
  nn_layer *layer = &block->layers[head.layer_count - 1];
  *layer = *whole->layers;
  layer->convolution.filters = count;
  for (size_t input = WEIGHTS; input <= ADDEND; input++) {
    if (!nn_layer_has_input(whole->layers, input)) continue;
    const nn_value *given = operand(whole, input);
    size_t each = given->count / filters;
    layer->inputs[input] = (uint32_t)(whole->head.value_count + input - WEIGHTS);
    block->values[layer->inputs[input]] = (nn_value){
        LEVADA_F32, count * each, input == ADDEND ? NULL : (const float *)given->constant + own.begin * each};
  }
  if (!adds) return block;
  nn_layer *copy = block->layers;
  *copy =
      (nn_layer){.kind = NN_MAP, .input_count = 1, .inputs = {whole->layers->inputs[ADDEND]}, layer->inputs[ADDEND]};
  memcpy(copy->name, layer->name, sizeof copy->name);
  copy->map = (nn_map){NN_COPY, 2, {pixels, count}, {{(int64_t)own.begin, {(int64_t)filters, 1}}}};
  return block;
}
