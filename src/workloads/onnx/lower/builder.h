// A net while it is being built. A refusal jumps out of the lowering, so the builder owns all memory.
#ifndef LEVADA_ONNX_LOWER_BUILDER_H
#define LEVADA_ONNX_LOWER_BUILDER_H

#include "workloads/onnx/file/graph.h"

#include <setjmp.h>

// Where the symbolic batch lies: `axis` is [outer][batch][the rest]. With no such axis, `outer` is 0.
typedef struct onnx_batch {
  size_t axis, outer;
} onnx_batch;

// An ONNX tensor, as a view of a value. Nothing is copied until a layer needs another layout.
typedef struct onnx_term {
  levada_shape shape;
  bool boolean;
  uint32_t value; // NN_ABSENT if it has no elements.
  nn_view view;
  onnx_batch batch;
} onnx_term;

typedef struct onnx_value {
  levada_dtype type;
  size_t count;
  bool constant, given_out;
  void *data;                      // Null until it is needed, and again once it is not.
  const Onnx__TensorProto *stored; // Where a constant's data is read from.
  const onnx_feed *feed;           // An input's.
  const char *name;                // An input's.
  uint32_t writer, copier;         // Layers or NN_ABSENT: the one that writes it, and the last that copied it.
  uint32_t readers;                // Layers and outputs.
  uint32_t depth;                  // The most layers between it and an input.
  uint32_t last_use;               // As a slot's, over all that view it.
} onnx_value;

// What a slot holds, or a node's input.
typedef struct onnx_binding {
  bool bound;
  onnx_term term;
  uint64_t scaled; // A bit for each element of a small integer constant that is a multiple of the batch size.
} onnx_binding;

typedef struct onnx_builder {
  const onnx_graph *graph;
  onnx_binding *slots;
  const onnx_node *node; // Being lowered, or null.
  const char *subject;   // The input or output that is at hand while there is no node.
  onnx_binding *inputs;  // The node's.
  const onnx_node *last_concat;
  onnx_value *values;
  nn_layer *layers;
  size_t value_count, value_room, layer_count, layer_room;
  size_t batch_size;
  bool fixed_batch; // No input has a symbolic first axis.
  bool loose;       // Some other size of an input is symbolic.
  bool tangled;     // Rows of the batch may have met, or the model holds for this size alone.
  size_t spare_bytes;
  double spare_flops;
  struct onnx_block *scratch;
  onnx_order order;
  onnx_lowered lowered;
  levada_error error;
  jmp_buf escape;
} onnx_builder;

// Accepts a zeroed builder, and leaves one.
void onnx_builder_deinit(onnx_builder *self);

// The message gets the file and the node before it.
_Noreturn void onnx_refuse(onnx_builder *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
// For calls that were given `&self->error`.
void onnx_check(onnx_builder *self, levada_status status);

// Zeroed memory that the caller hands to the builder.
void *onnx_allocate(onnx_builder *self, size_t count, size_t size_bytes);
// Zeroed memory that lasts until the node is done.
void *onnx_scratch(onnx_builder *self, size_t count, size_t size_bytes);
void onnx_free_scratch(onnx_builder *self);

// Adding a value or a layer moves the others.
uint32_t onnx_add_value(onnx_builder *self, onnx_value value);
// Its data is zeroed.
uint32_t onnx_add_constant(onnx_builder *self, levada_dtype type, size_t count);

// Gives the layer's output: a constant at once, if all its inputs are.
uint32_t onnx_add_layer(onnx_builder *self, nn_layer *layer);

// A value's elements. Those of one that is not constant are computed from the feeds, which ties the net to them.
void *onnx_value_data(onnx_builder *self, uint32_t value);
void onnx_value_release(onnx_builder *self, uint32_t value);

// For an `onnx_order` of layers, with the builder as its context: the deepest input comes first.
onnx_needs onnx_layer_needs;

#endif
