#include "workloads/nn/conv/nature.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdio.h>
#include <string.h>

static const struct {
  size_t filters, kernel, stride;
} convolutions[NN_NATURE_CONVOLUTIONS] = {{32, 8, 4}, {64, 4, 2}, {64, 3, 1}};

nn_conv_shape nn_nature_shape(const nn_network *network, size_t layer, size_t batch) {
  nn_pictures p = network->pictures;
  nn_conv_shape s = {batch, p.height, p.width, p.frames * p.channels};
  for (size_t l = 0;; l++) {
    bool dense = l >= NN_NATURE_CONVOLUTIONS;
    s.filters = dense ? network->layers[l].outputs : convolutions[l].filters;
    s.kernel_height = dense ? s.height : convolutions[l].kernel;
    s.kernel_width = dense ? s.width : convolutions[l].kernel;
    s.stride = dense ? 1 : convolutions[l].stride;
    s.activation = l < NN_NATURE_LAYERS ? NN_RELU : nn_layer_activation(network, l);
    if (l == layer) return s;
    s = (nn_conv_shape){batch, nn_conv_down(&s), nn_conv_across(&s), s.filters};
  }
}

void nn_nature_prepend(nn_network *network, nn_pictures pictures) {
  memmove(network->layers + NN_NATURE_LAYERS, network->layers, network->layer_count * sizeof *network->layers);
  network->layers[NN_NATURE_CONVOLUTIONS].outputs = network->layers[NN_NATURE_LAYERS].inputs;
  network->layer_count += NN_NATURE_LAYERS;
  network->pictures = pictures;
  size_t used = 0;
  for (size_t l = 0; l < network->layer_count; l++) {
    nn_conv_shape s = nn_nature_shape(network, l, 1);
    size_t depth = nn_conv_depth(&s), biases = used + round_up(s.filters * depth, NN_BLOCK_FLOATS);
    network->layers[l] = (nn_dense){depth, s.filters, depth, used, biases};
    used = biases + round_up(s.filters, NN_BLOCK_FLOATS);
  }
  network->floats = used;
}

// One parameter tensor: for each row, PyTorch has [channels][pixels] where the block has [pixels][channels].
typedef struct part {
  char name[128];
  levada_shape shape;
  size_t start, rows, pixels, channels;
} part;

// Even indices are weights, and odd ones biases.
static part describe_part(const nn_network *network, const char *prefix, size_t index) {
  size_t l = index / 2;
  const nn_dense *layer = &network->layers[l];
  nn_conv_shape s = nn_nature_shape(network, l, 1);
  part p = {
      "",        {LEVADA_F32, 2, {s.filters, layer->inputs}}, layer->weights, s.filters, layer->inputs / s.channels,
      s.channels};
  if (l < NN_NATURE_CONVOLUTIONS)
    p.shape = (levada_shape){LEVADA_F32, 4, {s.filters, s.channels, s.kernel_height, s.kernel_width}};
  if (index % 2) p = (part){"", {LEVADA_F32, 1, {s.filters}}, layer->biases, s.filters, 1, 1};
  const char *kind = index % 2 ? "bias" : "weight";
  int parent = (int)(strrchr(prefix, '.') - prefix);
  if (l < NN_NATURE_CONVOLUTIONS)
    snprintf(p.name, sizeof p.name, "%.*s.features_extractor.cnn.%zu.%s", parent, prefix, 2 * l, kind);
  else if (l < NN_NATURE_LAYERS)
    snprintf(p.name, sizeof p.name, "%.*s.features_extractor.linear.0.%s", parent, prefix, kind);
  else
    snprintf(p.name, sizeof p.name, "%s.%zu.%s", prefix, 2 * (l - NN_NATURE_LAYERS), kind);
  return p;
}

void nn_transpose_each(float *to, const float *from, size_t count, size_t rows, size_t columns) {
  for (size_t i = 0; i < count; i++, from += rows * columns)
    for (size_t column = 0; column < columns; column++)
      for (size_t row = 0; row < rows; row++) *to++ = from[row * columns + column];
}

levada_status nn_nature_export(const nn_network *network, const float *block, const char *prefix,
                               levada_tensors *tensors, levada_error *error) {
  for (size_t index = 0; index < 2 * network->layer_count; index++) {
    part p = describe_part(network, prefix, index);
    void *data = NULL;
    TRY(levada_tensors_add(tensors, p.name, &p.shape, &data, error));
    nn_transpose_each(data, block + p.start, p.rows, p.pixels, p.channels);
  }
  return LEVADA_OK;
}

levada_status nn_nature_import(const nn_network *network, float *block, const char *prefix,
                               const levada_tensors *tensors, levada_error *error) {
  for (size_t index = 0; index < 2 * network->layer_count; index++) {
    part p = describe_part(network, prefix, index);
    const float *values = NULL;
    TRY(nn_parameters_get(tensors, p.name, &p.shape, &values, error));
    nn_transpose_each(block + p.start, values, p.rows, p.channels, p.pixels);
  }
  return LEVADA_OK;
}
