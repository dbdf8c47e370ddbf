// The stages of lowering.
#ifndef LEVADA_ONNX_LOWER_LOWER_H
#define LEVADA_ONNX_LOWER_LOWER_H

#include "workloads/onnx/operators/operator.h"

// Fills `self->lowered`. The builder starts zeroed, and must be deinitialized also after a failure.
levada_status onnx_lower(onnx_builder *self, const onnx_graph *graph, const onnx_feed *feeds, levada_error *error);

// The `scaled` bits of a node's result, from those of its inputs that its operator has not taken.
uint64_t onnx_follow_scaled(onnx_builder *self, const onnx_operator *op, onnx_term result);

// If the node ends one of the patterns that exporters write for an activation or a layer norm, gives that as one layer.
// Otherwise it gives `result` back.
onnx_term onnx_match_pattern(onnx_builder *self, onnx_term result);

// Takes maps into the layers before them. The layers must be in order, and the counts of readers exact.
void onnx_fuse(onnx_builder *self);

// Fuses, orders and numbers the layers and values that the terminals need.
void onnx_finish(onnx_builder *self);

#endif
