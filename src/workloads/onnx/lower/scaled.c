// Exporters take the batch size from a Shape and carry it through small tensors to a Reshape or an Expand. Those fold
// to plain numbers, so which of them grow with the batch is followed here. Any other use of one tangles the batch.
#include "workloads/onnx/lower/lower.h"

enum { MOST_FOLLOWED = 64 };

// The inputs whose elements an operator only moves, as bits.
static unsigned moved_inputs(const onnx_node *node) {
  static const char *const movers[] = {"Identity",  "Gather",    "Slice", "Reshape",  "Flatten", "Squeeze",
                                       "Unsqueeze", "Transpose", "Cast",  "CastLike", "Abs"};
  for (size_t i = 0; i < sizeof movers / sizeof *movers; i++)
    if (onnx_node_is(node, movers[i])) return 1;
  return onnx_node_is(node, "Concat") ? ~0U : onnx_node_is(node, "Where") ? 6 : 0;
}

// An input's bits as a tensor of its shape and type.
static onnx_term marks_of(onnx_builder *self, size_t input) {
  onnx_term x = onnx_in(self, input);
  int64_t marks[MOST_FOLLOWED];
  uint64_t scaled = onnx_take_scaled(self, input);
  for (size_t i = 0; i < onnx_count(x); i++) marks[i] = (int64_t)(scaled >> i & 1);
  onnx_term flat = onnx_cast(self, onnx_integers(self, marks, onnx_count(x)), x.shape.dtype);
  return onnx_reshape(self, flat, x.shape.rank, x.shape.sizes, ONNX_NO_AXIS);
}

// PyTorch looks for -1 in the shape of every Expand. No size equals it, whatever the batch.
static bool compares_with_negatives(onnx_builder *self) {
  size_t other = self->inputs[0].scaled ? 1 : 0;
  const int64_t *values = onnx_elements(self, onnx_in(self, other), LEVADA_I64);
  for (size_t i = 0; i < onnx_count(onnx_in(self, other)); i++)
    if (values[i] >= 0) return false;
  return true;
}

// The power of the batch size in each element of the result; false if there is no telling.
static bool find_powers(onnx_builder *self, const onnx_operator *op, onnx_term *out_powers) {
  if (onnx_node_is(self->node, "Mul")) {
    *out_powers = onnx_binary(self, NN_ADD, marks_of(self, 0), marks_of(self, 1));
    return true;
  }
  unsigned moved = moved_inputs(self->node);
  for (size_t i = 0; i < self->node->proto->n_input; i++) {
    if (moved >> (i < 31 ? i : 31) & 1) self->inputs[i].term = marks_of(self, i);
    if (self->inputs[i].scaled) return false;
  }
  *out_powers = op->lower(self, op->variant);
  return true;
}

static bool is_followed(const onnx_builder *self, onnx_term x) {
  return onnx_is_constant(self, x) && onnx_count(x) <= MOST_FOLLOWED && !x.batch.outer;
}

uint64_t onnx_follow_scaled(onnx_builder *self, const onnx_operator *op, onnx_term result) {
  bool any = false, small = is_followed(self, result);
  for (size_t i = 0; i < self->node->proto->n_input; i++) {
    any |= self->inputs[i].scaled != 0;
    small &= !onnx_has(self, i) || is_followed(self, onnx_in(self, i));
  }
  if (!any || self->tangled) return 0;
  if (small && onnx_node_is(self->node, "Equal") && compares_with_negatives(self)) return 0;
  bool wide = result.shape.dtype == LEVADA_I64 || result.shape.dtype == LEVADA_I32;
  onnx_term found;
  if (!small || !wide || !find_powers(self, op, &found)) {
    self->tangled = true;
    return 0;
  }
  const int64_t *powers = onnx_elements(self, found, LEVADA_I64), *values = onnx_elements(self, result, LEVADA_I64);
  uint64_t scaled = 0;
  for (size_t i = 0; i < onnx_count(result); i++) {
    self->tangled |= powers[i] > 1 || (powers[i] && values[i] <= 0);
    scaled |= (uint64_t)(powers[i] != 0) << i;
  }
  return scaled;
}
