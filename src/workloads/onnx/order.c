#include "workloads/onnx/order.h"

#include <stdlib.h>

// The open visits are a linked stack, so a long chain cannot overflow the real one.
typedef struct onnx_visit {
  enum { UNSEEN, OPEN, DONE } state;
  uint32_t caller;
  size_t next;
} visit;

bool onnx_order_init(onnx_order *order, size_t total, onnx_needs *needs, const void *context) {
  *order = (onnx_order){calloc(total + 1, sizeof(uint32_t)), 0, calloc(total + 1, sizeof(visit)), needs, context};
  return order->items && order->visits;
}

void onnx_order_deinit(onnx_order *order) {
  free(order->items);
  free(order->visits);
  *order = (onnx_order){0};
}

uint32_t onnx_order_add(onnx_order *order, uint32_t root) {
  if (root == NN_ABSENT || order->visits[root].state == DONE) return NN_ABSENT;
  order->visits[root] = (visit){OPEN, NN_ABSENT};
  for (uint32_t item = root, needed; item != NN_ABSENT;) {
    visit *current = &order->visits[item];
    if (!order->needs(order->context, item, current->next++, &needed)) {
      current->state = DONE;
      order->items[order->count++] = item;
      item = current->caller;
    } else if (needed != NN_ABSENT && order->visits[needed].state != DONE) {
      if (order->visits[needed].state == OPEN) return needed;
      order->visits[needed] = (visit){OPEN, item};
      item = needed;
    }
  }
  return NN_ABSENT;
}
