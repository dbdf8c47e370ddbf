// From what was built to the net that is handed out.
#include "workloads/onnx/lower/lower.h"

#include "engine/base/error.h"

#include <stdlib.h>
#include <string.h>

static void count_reader(onnx_builder *self, uint32_t value) {
  if (value != NN_ABSENT) self->values[value].readers++;
}

// Keeps the layers that an output needs. Each branch is finished before the next is begun, so few values are alive at
// any cut.
static void order_layers(onnx_builder *self) {
  const nn_net *net = &self->lowered.net;
  if (!onnx_order_init(&self->order, self->layer_count, onnx_layer_needs, self))
    onnx_check(self, fail_memory(&self->error, "the model"));
  for (size_t i = 0; i < net->output_count; i++)
    if (net->outputs[i].value != NN_ABSENT) onnx_order_add(&self->order, self->values[net->outputs[i].value].writer);
  nn_layer *ordered = onnx_allocate(self, self->order.count, sizeof *ordered);
  for (size_t i = 0; i < self->value_count; i++) self->values[i].readers = 0;
  for (size_t i = 0; i < net->output_count; i++) count_reader(self, net->outputs[i].value);
  for (uint32_t i = 0; i < self->order.count; i++) {
    const nn_layer *layer = memcpy(&ordered[i], &self->layers[self->order.items[i]], sizeof *layer);
    self->values[layer->output].writer = i;
    for (size_t k = 0; k < layer->input_count; k++) count_reader(self, layer->inputs[k]);
  }
  free(self->layers);
  self->layers = ordered;
  self->layer_count = self->layer_room = self->order.count;
  onnx_order_deinit(&self->order);
}

static void renumber(const uint32_t *numbers, uint32_t *value) {
  if (*value != NN_ABSENT) *value = numbers[*value];
}

void onnx_finish(onnx_builder *self) {
  nn_net *net = &self->lowered.net;
  order_layers(self);
  onnx_fuse(self);
  order_layers(self);
  uint32_t *numbers = onnx_scratch(self, self->value_count, sizeof *numbers);
  net->values = onnx_allocate(self, self->value_count, sizeof *net->values);
  for (uint32_t i = 0; i < self->value_count; i++) {
    const onnx_value *value = &self->values[i];
    if (!value->constant || value->readers == 0) onnx_value_release(self, i);
    if (value->readers == 0 && !value->feed) continue;
    numbers[i] = (uint32_t)net->value_count++;
    net->values[numbers[i]] = (nn_value){value->type, value->count, value->constant ? onnx_value_data(self, i) : NULL};
  }
  for (size_t i = 0; i < net->input_count; i++) renumber(numbers, &net->inputs[i].value);
  for (size_t i = 0; i < net->output_count; i++) renumber(numbers, &net->outputs[i].value);
  net->layers = self->layers, net->layer_count = self->layer_count;
  self->layers = NULL;
  for (nn_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    renumber(numbers, &layer->output);
    for (size_t k = 0; k < layer->input_count; k++) renumber(numbers, &layer->inputs[k]);
  }
  onnx_free_scratch(self);
}
