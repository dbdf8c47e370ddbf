// What a layer's geometry says of its size and its work.
#include "workloads/nn/layers/layer.h"

size_t nn_type_bytes(levada_dtype type) {
  switch (type) {
  case LEVADA_I8:
  case LEVADA_U8: return 1;
  case LEVADA_I16:
  case LEVADA_U16: return 2;
  case LEVADA_F32:
  case LEVADA_I32:
  case LEVADA_U32: return 4;
  default: return 8;
  }
}

static size_t pixels(const nn_window *window) { return window->batch * window->out[0] * window->out[1]; }

size_t nn_layer_elements(const nn_layer *layer) {
  size_t count = 0;
  switch (layer->kind) {
  case NN_CONVOLUTION: return pixels(&layer->convolution.window) * layer->convolution.filters;
  case NN_POOL: return pixels(&layer->pool.window) * layer->pool.window.channels;
  case NN_PRODUCT:
    return layer->product.stack[0] * layer->product.stack[1] * layer->product.rows * layer->product.columns;
  case NN_MAP:
    count = 1;
    for (size_t axis = 0; axis < layer->map.rank; axis++) count *= layer->map.sizes[axis];
    return count;
  case NN_REDUCE: return layer->reduce.axis.outer * layer->reduce.axis.inner;
  case NN_NORM: return layer->norm.axis.outer * layer->norm.axis.length * layer->norm.axis.inner;
  case NN_GATHER: return layer->gather.axis.outer * layer->gather.count * layer->gather.axis.inner;
  case NN_CONCAT:
    for (size_t i = 0; i < layer->input_count; i++) count += layer->concat.outer * layer->concat.widths[i];
    break;
  }
  return count;
}

double nn_layer_flops(const nn_layer *layer) {
  double elements = (double)nn_layer_elements(layer);
  if (layer->kind == NN_PRODUCT) return 2 * elements * (double)layer->product.depth;
  if (layer->kind != NN_CONVOLUTION) return elements;
  const nn_window *window = &layer->convolution.window;
  size_t depth = window->kernel[0] * window->kernel[1] * (window->channels / layer->convolution.groups);
  return 2 * elements * (double)depth;
}
