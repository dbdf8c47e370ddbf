// ONNX's operators, and how their lowerings read the node at hand.
#ifndef LEVADA_ONNX_OPERATORS_OPERATOR_H
#define LEVADA_ONNX_OPERATORS_OPERATOR_H

#include "workloads/onnx/lower/term.h"

// The types that an operator takes as its first input.
typedef enum onnx_types { ONNX_ANY, ONNX_NUMBERS, ONNX_REALS, ONNX_FLOATS, ONNX_TRUTHS } onnx_types;

enum { ONNX_MANY = INT32_MAX };

typedef struct onnx_operator {
  const char *name;
  int since; // The first opset in which it means what the lowering does.
  int least_inputs, most_inputs;
  onnx_types types;
  // Gives the first output. `variant` tells apart the operators that share it.
  onnx_term (*lower)(onnx_builder *self, int variant);
  int variant;
  const char *attributes; // All that it knows, with spaces between.
} onnx_operator;

// Each list ends with a nameless one.
extern const onnx_operator onnx_elementwise[], onnx_makers[], onnx_reshapers[], onnx_cutters[], onnx_resizers[],
    onnx_windows[], onnx_products[], onnx_reductions[], onnx_norms[], onnx_branches[];

// Null if it is not supported.
const onnx_operator *onnx_operator_of(const onnx_node *node);
// Refuses an operator, opset, attribute or number of inputs that is not supported.
levada_status onnx_operator_check(const onnx_graph *graph, const onnx_node *node, levada_error *error);

static inline int64_t onnx_opset(const onnx_builder *self) { return self->graph->opset; }
static inline bool onnx_node_is(const onnx_node *node, const char *type) {
  return node && __builtin_strcmp(node->proto->op_type, type) == 0;
}

// Whether every If around a scope chooses it. Nodes in other scopes are skipped.
bool onnx_is_taken(onnx_builder *self, uint32_t scope);

// What a slot holds, which is nothing for NN_ABSENT. An initializer is bound when it is first asked for.
onnx_binding onnx_binding_of(onnx_builder *self, uint32_t slot);

bool onnx_has(const onnx_builder *self, size_t input);
onnx_term onnx_in(onnx_builder *self, size_t input);
void onnx_require(onnx_builder *self, onnx_term x, onnx_types types);
// For the outputs after the first.
bool onnx_wants(const onnx_builder *self, size_t output);
void onnx_give(onnx_builder *self, size_t output, onnx_term x);

// The input's `scaled` bits. An operator that takes them answers for what they mean.
uint64_t onnx_take_scaled(onnx_builder *self, size_t input);

// Null if it is absent. One of another type is refused.
#define ONNX_ATTRIBUTE(self, name, type) onnx_attribute(self, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)
const Onnx__AttributeProto *onnx_attribute(onnx_builder *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type);
int64_t onnx_int(onnx_builder *self, const char *name, int64_t usual);
float onnx_float(onnx_builder *self, const char *name, float usual);
// One that must be there and lie in [1, ONNX_MOST_ELEMENTS].
size_t onnx_positive(onnx_builder *self, const char *name);
// Its place in a list that ends with null and starts with the default.
size_t onnx_choice(onnx_builder *self, const char *name, const char *const *choices);

typedef struct onnx_list {
  bool given;
  size_t count;
  const int64_t *items;
} onnx_list;

// Settings that were attributes in early opsets are inputs in later ones. Either `name` or `input` may be left out,
// as null or ONNX_NO_INPUT.
#define ONNX_NO_INPUT SIZE_MAX
onnx_list onnx_ints(onnx_builder *self, const char *name, size_t input);
// An input that has one element, as a scalar; and that element, which must then be known before the run.
onnx_term onnx_single(onnx_builder *self, size_t input);
double onnx_number(onnx_builder *self, size_t input);

// These count a negative axis from the end, and refuse one that is out of range or repeated.
size_t onnx_axis(onnx_builder *self, int64_t axis, size_t rank);
unsigned onnx_axis_set(onnx_builder *self, onnx_list axes, size_t rank);
static inline unsigned onnx_axes_from(size_t first, size_t rank) { return (1U << rank) - (1U << first); }

// Drops a set of axes of size 1.
onnx_term onnx_squeeze(onnx_builder *self, onnx_term x, unsigned axes);
// Refuses an `x` that would change the shape of `like` when they are broadcast.
void onnx_require_within(onnx_builder *self, onnx_term x, onnx_term like);
// Broadcasts `x` with the shape that an input lists.
onnx_term onnx_expand(onnx_builder *self, onnx_term x, size_t input);

#endif
