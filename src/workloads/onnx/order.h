// Depth-first order: each item comes straight after the last of those that it needs.
#ifndef LEVADA_ONNX_ORDER_H
#define LEVADA_ONNX_ORDER_H

#include "workloads/nn/layers/layer.h"

// False past the item's last need. A need may be NN_ABSENT.
typedef bool onnx_needs(const void *context, uint32_t item, size_t index, uint32_t *out_needed);

typedef struct onnx_order {
  uint32_t *items;
  size_t count;
  struct onnx_visit *visits;
  onnx_needs *needs;
  const void *context;
} onnx_order;

// For items numbered below `total`. False when memory runs out; call `onnx_order_deinit` either way.
bool onnx_order_init(onnx_order *order, size_t total, onnx_needs *needs, const void *context);
void onnx_order_deinit(onnx_order *order);

// Appends what is missing of `root`, which may be NN_ABSENT, and of all it needs. Gives an item that needs itself, or
// else NN_ABSENT.
uint32_t onnx_order_add(onnx_order *order, uint32_t root);

#endif
