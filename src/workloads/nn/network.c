#include "workloads/nn/network.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "workloads/nn/conv/nature.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void nn_network_init(nn_network *network, size_t inputs, const size_t *hidden, size_t hidden_count, size_t outputs,
                     bool tanh) {
  *network = (nn_network){.layer_count = hidden_count + 1, .tanh = tanh};
  size_t used = 0;
  for (size_t l = 0; l <= hidden_count; l++) {
    nn_dense *layer = &network->layers[l];
    layer->inputs = l == 0 ? inputs : hidden[l - 1];
    layer->outputs = l == hidden_count ? outputs : hidden[l];
    layer->stride = round_up(layer->inputs, 4);
    layer->weights = used;
    layer->biases = used + round_up(layer->outputs * layer->stride, 16);
    used = layer->biases + round_up(layer->outputs, 16);
  }
  network->floats = round_up(used, NN_BLOCK_FLOATS);
}

void nn_network_add_spread(nn_network *network, bool expln) {
  network->spread = network->floats;
  network->expln = expln;
  network->floats += round_up(nn_spread_floats(network), NN_BLOCK_FLOATS);
}

size_t nn_widest_output(const nn_network *network) {
  size_t widest = 0;
  for (size_t l = 0; l < network->layer_count; l++) widest = size_max(widest, network->layers[l].outputs);
  return widest;
}

void nn_network_randomize(const nn_network *network, float *block, levada_random *random) {
  for (size_t l = 0; l < network->layer_count; l++) {
    const nn_dense *layer = &network->layers[l];
    double bound = 1 / sqrt((double)layer->inputs);
    for (size_t row = 0; row < layer->outputs; row++) {
      float *weights = block + layer->weights + row * layer->stride;
      for (size_t i = 0; i < layer->inputs; i++) weights[i] = (float)levada_random_uniform(random, -bound, bound);
      block[layer->biases + row] = (float)levada_random_uniform(random, -bound, bound);
    }
  }
}

static void fold_column(float *column, size_t choices, size_t stride) {
  double sum = 0;
  for (size_t row = 0; row < choices; row++) sum += column[row * stride];
  double baseline = column[choices * stride] - sum / (double)choices;
  for (size_t row = 0; row < choices; row++) column[row * stride] = (float)(column[row * stride] + baseline);
}

void nn_network_fold_duel(nn_network *network, float *block) {
  nn_dense *last = &network->layers[network->layer_count - 1];
  last->outputs--;
  for (size_t i = 0; i < last->inputs; i++) fold_column(block + last->weights + i, last->outputs, last->stride);
  fold_column(block + last->biases, last->outputs, 1);
}

static void keep_mean(float *first, size_t count, size_t stride) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += first[i * stride];
  *first = (float)(sum / (double)count);
}

void nn_network_fold_mean(nn_network *network, float *block, size_t columns) {
  nn_dense *last = &network->layers[network->layer_count - 1];
  size_t rows = last->outputs / columns, weights = columns * last->stride;
  for (size_t i = 0; i < weights; i++) keep_mean(block + last->weights + i, rows, weights);
  for (size_t i = 0; i < columns; i++) keep_mean(block + last->biases + i, rows, columns);
  last->outputs = columns;
}

// One parameter tensor: `rows` runs of `columns` floats, `stride` apart in the block.
typedef struct part {
  char name[128];
  levada_shape shape;
  size_t start, rows, columns, stride;
} part;

static size_t count_heads(const nn_network *network) {
  size_t heads = 1;
  while (network->trunk && heads < NN_MAX_HEADS && network->heads[heads]) heads++;
  return heads;
}

static size_t count_parts(const nn_network *network) {
  return nn_inputs(network) == 0 ? 1 : 2 * (network->layer_count - 1 + count_heads(network)) + (network->spread != 0);
}

static part describe_spread(const nn_network *network, const char *prefix) {
  part table = {"",
                {LEVADA_F32, 2, {nn_last_layer(network)->inputs, nn_outputs(network)}},
                network->spread,
                1,
                nn_spread_floats(network)};
  snprintf(table.name, sizeof table.name, "%s.log_std", prefix);
  return table;
}

// Even indices are weights, and odd ones biases.
static part describe_part(const nn_network *network, const char *prefix, size_t index) {
  if (network->spread && index + 1 == count_parts(network)) return describe_spread(network, prefix);
  size_t l = size_min(index / 2, network->layer_count - 1), head = index / 2 - l;
  const nn_dense *layer = &network->layers[l];
  bool last = l + 1 == network->layer_count, plain = layer->inputs == 0;
  size_t rows = layer->outputs / (last ? count_heads(network) : 1), first = head * rows;
  part weights = {
      "",           {LEVADA_F32, 2, {rows, layer->inputs}}, layer->weights + first * layer->stride, rows, layer->inputs,
      layer->stride};
  part biases = {"", {LEVADA_F32, 1, {rows}}, layer->biases + first, 1, rows, 0};
  part result = index % 2 || plain ? biases : weights;
  const char *kind = index % 2 ? "bias" : "weight";
  if (plain)
    snprintf(result.name, sizeof result.name, "%s", prefix);
  else if (!network->trunk)
    snprintf(result.name, sizeof result.name, "%s.%zu.%s", prefix, 2 * l, kind);
  else if (last)
    snprintf(result.name, sizeof result.name, "%s.%s.%s", prefix, network->heads[head], kind);
  else
    snprintf(result.name, sizeof result.name, "%s.%s.%zu.%s", prefix, network->trunk, 2 * l, kind);
  return result;
}

levada_status nn_network_export(const nn_network *network, const float *block, const char *prefix,
                                levada_tensors *tensors, levada_error *error) {
  if (network->pictures.frames) return nn_nature_export(network, block, prefix, tensors, error);
  for (size_t index = 0; index < count_parts(network); index++) {
    part p = describe_part(network, prefix, index);
    void *data = NULL;
    TRY(levada_tensors_add(tensors, p.name, &p.shape, &data, error));
    for (size_t row = 0; row < p.rows; row++)
      memcpy((float *)data + row * p.columns, block + p.start + row * p.stride, p.columns * sizeof(float));
  }
  return LEVADA_OK;
}

levada_status nn_parameters_get(const levada_tensors *tensors, const char *name, const levada_shape *shape,
                                const float **out_values, levada_error *error) {
  const void *data = NULL;
  TRY(levada_tensors_get(tensors, name, shape, &data, error));
  const float *values = *out_values = data;
  for (size_t i = 0, count = tensors_find(tensors, name)->size_bytes / sizeof *values; i < count; i++)
    if (!isfinite(values[i]))
      return levada_fail(error, LEVADA_INVALID, "tensor '%s' holds %g at element %zu: expected finite numbers", name,
                         values[i], i);
  return LEVADA_OK;
}

levada_status nn_network_import(const nn_network *network, float *block, const char *prefix,
                                const levada_tensors *tensors, levada_error *error) {
  if (network->pictures.frames) return nn_nature_import(network, block, prefix, tensors, error);
  for (size_t index = 0; index < count_parts(network); index++) {
    part p = describe_part(network, prefix, index);
    const float *values = NULL;
    TRY(nn_parameters_get(tensors, p.name, &p.shape, &values, error));
    for (size_t row = 0; row < p.rows; row++)
      memcpy(block + p.start + row * p.stride, values + row * p.columns, p.columns * sizeof(float));
  }
  return LEVADA_OK;
}
