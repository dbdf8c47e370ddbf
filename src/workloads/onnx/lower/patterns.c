// A match lowers the whole pattern afresh from its input. The layers of its steps are dropped later, unless something
// else reads them.
#include "workloads/onnx/lower/lower.h"

#include <math.h>

// The node of that type that writes a slot, or null. Slots here may be NN_ABSENT, for a match that has failed.
static const onnx_node *writer(const onnx_builder *self, uint32_t slot, const char *type) {
  uint32_t index = slot == NN_ABSENT ? NN_ABSENT : self->graph->slots[slot].writer;
  return index != NN_ABSENT && onnx_node_is(&self->graph->nodes[index], type) ? &self->graph->nodes[index] : NULL;
}

// NaN unless the slot holds one constant float.
static float number_in(onnx_builder *self, uint32_t slot) {
  onnx_term x = self->slots[slot].term;
  if (onnx_count(x) != 1 || !onnx_is_constant(self, x) || self->values[x.value].count != 1 || x.batch.outer) return NAN;
  return *(const float *)onnx_elements(self, x, LEVADA_F32);
}

static bool is_near(float x, double y) { return fabs(x - y) <= 1e-6 * fabs(y); }

// A slot's tensor as another one and a number.
typedef struct part {
  uint32_t slot;
  float number;
} part;

static const part no_part = {NN_ABSENT, NAN};

static part with_number(onnx_builder *self, uint32_t slot, const char *type, bool commutes) {
  const onnx_node *node = writer(self, slot, type);
  for (size_t i = 0; node && i < 1U + commutes; i++) {
    float number = number_in(self, node->inputs[1 - i]);
    if (!isnan(number)) return (part){node->inputs[i], number};
  }
  return no_part;
}

static part as_multiple(onnx_builder *self, uint32_t slot) {
  part quotient = with_number(self, slot, "Div", false);
  return quotient.slot != NN_ABSENT ? (part){quotient.slot, 1 / quotient.number} : with_number(self, slot, "Mul", true);
}

// If a node of that type writes the slot: the curve that it was lowered to, and its input.
static nn_curve curve_from(const onnx_builder *self, uint32_t slot, const char *type, uint32_t *out_input) {
  const onnx_node *node = writer(self, slot, type);
  onnx_term x = self->slots[slot].term;
  if (!node || onnx_is_constant(self, x) || self->values[x.value].writer == NN_ABSENT) return (nn_curve){0};
  *out_input = node->inputs[0];
  return self->layers[self->values[x.value].writer].curve;
}

// The curve that is `factor` * x * gate, if there is one.
static nn_curve gated_curve(onnx_builder *self, uint32_t x, uint32_t gate, float factor) {
  uint32_t input = NN_ABSENT;
  if (curve_from(self, gate, "Sigmoid", &input).kind && input == x && factor == 1) return (nn_curve){NN_CURVE_SILU};
  nn_curve hard = curve_from(self, gate, "HardSigmoid", &input);
  if (hard.kind && input == x && factor == 1) return (nn_curve){NN_CURVE_HARD_SWISH, hard.a, hard.b};
  nn_curve clip = curve_from(self, gate, "Clip", &input);
  if (clip.kind == NN_CURVE_CLIP && clip.a == 0 && is_near(clip.b * factor, 1) && writer(self, input, "Add")) {
    part sum = with_number(self, input, "Add", true);
    if (sum.slot == x) return (nn_curve){NN_CURVE_HARD_SWISH, factor, factor * sum.number};
  }
  part sum = with_number(self, gate, "Add", true);
  const onnx_node *erf = writer(self, sum.slot, "Erf");
  part scaled = erf ? as_multiple(self, erf->inputs[0]) : no_part;
  bool gelu = scaled.slot == x && is_near(scaled.number, M_SQRT1_2) && sum.number == 1 && factor == 0.5F;
  return (nn_curve){gelu ? NN_CURVE_GELU : NN_CURVE_NONE};
}

// A constant factor may be applied to the product, or to either of its operands.
static bool match_gate(onnx_builder *self, onnx_term *result) {
  part whole = as_multiple(self, self->node->outputs[0]);
  if (whole.slot == NN_ABSENT) whole = (part){self->node->outputs[0], 1};
  const onnx_node *product = writer(self, whole.slot, "Mul");
  for (size_t way = 0; product && way < 6; way++) {
    part parts[] = {{product->inputs[way % 2], 1}, {product->inputs[1 - way % 2], 1}};
    if (way >= 2) parts[way / 4] = as_multiple(self, parts[way / 4].slot);
    if (parts[0].slot == NN_ABSENT || parts[1].slot == NN_ABSENT) continue;
    nn_curve curve = gated_curve(self, parts[0].slot, parts[1].slot, whole.number * parts[0].number * parts[1].number);
    onnx_term x = self->slots[parts[0].slot].term;
    if (!curve.kind || onnx_is_constant(self, x) || !shape_equal(&x.shape, &result->shape)) continue;
    *result = onnx_curve(self, x, curve);
    return true;
  }
  return false;
}

// The axes that a ReduceMean of `input` has shrunk and kept; 0 if the slot holds anything else.
static unsigned mean_axes(const onnx_builder *self, uint32_t slot, uint32_t input) {
  const onnx_node *mean = writer(self, slot, "ReduceMean");
  if (!mean || mean->inputs[0] != input) return 0;
  const levada_shape *from = &self->slots[input].term.shape, *to = &self->slots[slot].term.shape;
  unsigned axes = 0;
  for (size_t i = 0; from->rank == to->rank && i < from->rank; i++)
    axes |= (unsigned)(from->sizes[i] != to->sizes[i]) << i;
  return axes;
}

// The axes over which a slot holds x less its mean.
static unsigned centred_axes(const onnx_builder *self, uint32_t slot, uint32_t x) {
  const onnx_node *difference = writer(self, slot, "Sub");
  return difference && difference->inputs[0] == x ? mean_axes(self, difference->inputs[1], x) : 0;
}

static uint32_t root_of_square(onnx_builder *self, uint32_t slot) {
  const onnx_node *product = writer(self, slot, "Mul");
  if (product && product->inputs[0] == product->inputs[1]) return product->inputs[0];
  part power = with_number(self, slot, "Pow", false);
  return power.number == 2 ? power.slot : NN_ABSENT;
}

// (x - mean(x)) / sqrt(mean((x - mean(x)) ^ 2) + epsilon)
static void match_layer_norm(onnx_builder *self, onnx_term *result) {
  const onnx_node *difference = writer(self, self->node->inputs[0], "Sub");
  const onnx_node *root = writer(self, self->node->inputs[1], "Sqrt");
  if (!difference || !root) return;
  part sum = with_number(self, root->inputs[0], "Add", true);
  const onnx_node *variance = writer(self, sum.slot, "ReduceMean");
  if (!variance) return;
  uint32_t input = difference->inputs[0], squares = variance->inputs[0];
  onnx_term x = self->slots[input].term;
  unsigned axes = centred_axes(self, self->node->inputs[0], input);
  if (axes && axes == mean_axes(self, sum.slot, squares) &&
      axes == centred_axes(self, root_of_square(self, squares), input) && !onnx_is_constant(self, x) &&
      shape_equal(&x.shape, &result->shape))
    *result = onnx_normalize(self, x, axes, (nn_norm){.op = NN_STANDARDIZE, .epsilon = sum.number});
}

onnx_term onnx_match_pattern(onnx_builder *self, onnx_term result) {
  bool divides = onnx_node_is(self->node, "Div");
  if (result.shape.dtype != LEVADA_F32 || onnx_is_constant(self, result)) return result;
  if ((divides || onnx_node_is(self->node, "Mul")) && !match_gate(self, &result) && divides)
    match_layer_norm(self, &result);
  return result;
}
