#include "workloads/onnx/operators/operator.h"

#include "engine/base/error.h"

#include <string.h>

const onnx_operator *onnx_operator_of(const onnx_node *node) {
  static const onnx_operator *const lists[] = {onnx_elementwise, onnx_makers,  onnx_reshapers, onnx_cutters,
                                               onnx_resizers,    onnx_windows, onnx_products,  onnx_reductions,
                                               onnx_norms,       onnx_branches};
  const char *domain = onnx_text(node->proto->domain);
  if (*domain && strcmp(domain, "ai.onnx") != 0) return NULL;
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    for (const onnx_operator *op = lists[i]; op->name; op++)
      if (strcmp(op->name, onnx_text(node->proto->op_type)) == 0) return op;
  return NULL;
}

static bool is_among(const char *word, const char *words) {
  for (size_t length; *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (strlen(word) == length && strncmp(word, words, length) == 0) return true;
  }
  return false;
}

levada_status onnx_operator_check(const onnx_graph *graph, const onnx_node *node, levada_error *error) {
  const Onnx__NodeProto *proto = node->proto;
  const onnx_operator *op = onnx_operator_of(node);
  const char *domain = onnx_text(proto->domain);
  if (!op)
    return levada_fail(error, LEVADA_INVALID, "operator %.60s%s%.60s is not supported (see docs/onnx.md)",
                       onnx_text(proto->op_type), *domain ? " of domain " : "", domain);
  if (graph->opset < op->since)
    return levada_fail(error, LEVADA_INVALID,
                       "opset %lld is not supported for %s: convert the model to opset %d or later",
                       (long long)graph->opset, op->name, op->since < 7 ? 7 : op->since);
  if (proto->n_input < (size_t)op->least_inputs || proto->n_input > (size_t)op->most_inputs)
    return levada_fail(error, LEVADA_INVALID, "it has %zu inputs, which is too %s", proto->n_input,
                       proto->n_input < (size_t)op->least_inputs ? "few" : "many");
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const char *name = onnx_text(proto->attribute[i]->name);
    if (!is_among(name, onnx_text(op->attributes)))
      return levada_fail(error, LEVADA_INVALID, "attribute %.60s is not supported", name);
    for (size_t k = 0; k < i; k++)
      if (strcmp(name, proto->attribute[k]->name) == 0)
        return levada_fail(error, LEVADA_INVALID, "it has two attributes named %s", name);
  }
  return LEVADA_OK;
}

onnx_binding onnx_binding_of(onnx_builder *self, uint32_t slot) {
  if (slot == NN_ABSENT) return (onnx_binding){0};
  if (!self->slots[slot].bound) {
    onnx_term x = onnx_from_stored(self, self->graph->slots[slot].initializer);
    if (x.value != NN_ABSENT) self->values[x.value].last_use = self->graph->slots[slot].last_use;
    self->slots[slot] = (onnx_binding){true, x};
  }
  return self->slots[slot];
}

bool onnx_has(const onnx_builder *self, size_t input) {
  return input < self->node->proto->n_input && self->inputs[input].bound;
}

onnx_term onnx_in(onnx_builder *self, size_t input) {
  if (!onnx_has(self, input)) onnx_refuse(self, "its input %zu is missing", input);
  return self->inputs[input].term;
}

void onnx_require(onnx_builder *self, onnx_term x, onnx_types types) {
  static const char *const names[] = {"", "numbers", "float32 or float64", "float32", "bool"};
  bool fits[] = {true, !x.boolean, onnx_is_real(x), x.shape.dtype == LEVADA_F32, x.boolean};
  if (!fits[types])
    onnx_refuse(self, "type %s is not supported here: it takes %s", onnx_type_name(x.shape.dtype, x.boolean),
                names[types]);
}

bool onnx_wants(const onnx_builder *self, size_t output) {
  if (output >= self->node->proto->n_output || self->node->outputs[output] == NN_ABSENT) return false;
  return self->graph->slots[self->node->outputs[output]].last_use > 0;
}

void onnx_give(onnx_builder *self, size_t output, onnx_term x) {
  if (!onnx_wants(self, output)) return;
  uint32_t slot = self->node->outputs[output], last_use = self->graph->slots[slot].last_use;
  self->slots[slot].bound = true;
  self->slots[slot].term = x;
  if (x.value != NN_ABSENT && self->values[x.value].last_use < last_use) self->values[x.value].last_use = last_use;
}

uint64_t onnx_take_scaled(onnx_builder *self, size_t input) {
  if (!onnx_has(self, input)) return 0;
  uint64_t scaled = self->inputs[input].scaled;
  self->inputs[input].scaled = 0;
  return scaled;
}

const Onnx__AttributeProto *onnx_attribute(onnx_builder *self, const char *name,
                                           Onnx__AttributeProto__AttributeType type) {
  for (size_t i = 0; i < self->node->proto->n_attribute; i++) {
    const Onnx__AttributeProto *found = self->node->proto->attribute[i];
    if (strcmp(found->name, name) != 0) continue;
    if (found->type == type && (found->t || type != ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR)) return found;
    onnx_refuse(self, "attribute %s must be of type %s", name,
                protobuf_c_enum_descriptor_get_value(&onnx__attribute_proto__attribute_type__descriptor, type)->name);
  }
  return NULL;
}

int64_t onnx_int(onnx_builder *self, const char *name, int64_t usual) {
  const Onnx__AttributeProto *found = ONNX_ATTRIBUTE(self, name, INT);
  return found ? found->i : usual;
}

float onnx_float(onnx_builder *self, const char *name, float usual) {
  const Onnx__AttributeProto *found = ONNX_ATTRIBUTE(self, name, FLOAT);
  return found ? found->f : usual;
}

size_t onnx_positive(onnx_builder *self, const char *name) {
  if (!ONNX_ATTRIBUTE(self, name, INT)) onnx_refuse(self, "attribute %s is missing", name);
  int64_t value = onnx_int(self, name, 0);
  if (value < 1 || value > ONNX_MOST_ELEMENTS)
    onnx_refuse(self, "attribute %s is %lld: it takes 1 to %d", name, (long long)value, ONNX_MOST_ELEMENTS);
  return (size_t)value;
}

size_t onnx_choice(onnx_builder *self, const char *name, const char *const *choices) {
  const Onnx__AttributeProto *found = ONNX_ATTRIBUTE(self, name, STRING);
  if (!found || found->s.len == 0) return 0;
  for (size_t i = 0; choices[i]; i++)
    if (strlen(choices[i]) == found->s.len && memcmp(choices[i], found->s.data, found->s.len) == 0) return i;
  onnx_refuse(self, "%s %.*s is not supported", name, found->s.len < 60 ? (int)found->s.len : 60,
              (const char *)found->s.data);
}

onnx_list onnx_ints(onnx_builder *self, const char *name, size_t input) {
  const Onnx__AttributeProto *found = name ? ONNX_ATTRIBUTE(self, name, INTS) : NULL;
  if (!onnx_has(self, input)) {
    if (!name) onnx_in(self, input);
    return found ? (onnx_list){true, found->n_ints, found->ints} : (onnx_list){0};
  }
  if (found) onnx_refuse(self, "it has %s both as an attribute and as an input", name);
  onnx_term x = onnx_in(self, input);
  if (x.shape.rank > 1 || onnx_count(x) > ONNX_MOST_NODES ||
      (x.shape.dtype != LEVADA_I64 && x.shape.dtype != LEVADA_I32))
    onnx_refuse(self, "its input %zu is %s, and must be a short list of int64", input, onnx_label(x).text);
  return (onnx_list){true, onnx_count(x), onnx_elements(self, x, LEVADA_I64)};
}

onnx_term onnx_single(onnx_builder *self, size_t input) {
  onnx_term x = onnx_in(self, input);
  if (onnx_count(x) != 1) onnx_refuse(self, "its input %zu is %s, and must be one value", input, onnx_label(x).text);
  return onnx_permute(self, x, 0, NULL);
}

double onnx_number(onnx_builder *self, size_t input) {
  return *(const double *)onnx_elements(self, onnx_single(self, input), LEVADA_F64);
}

size_t onnx_axis(onnx_builder *self, int64_t axis, size_t rank) {
  if (axis < -(int64_t)rank || axis >= (int64_t)rank)
    onnx_refuse(self, "axis %lld is out of range for a tensor of %zu axes", (long long)axis, rank);
  return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}

unsigned onnx_axis_set(onnx_builder *self, onnx_list axes, size_t rank) {
  unsigned set = 0;
  for (size_t i = 0; i < axes.count; i++) {
    unsigned bit = 1U << onnx_axis(self, axes.items[i], rank);
    if (set & bit) onnx_refuse(self, "axis %lld is given twice", (long long)axes.items[i]);
    set |= bit;
  }
  return set;
}

onnx_term onnx_squeeze(onnx_builder *self, onnx_term x, unsigned axes) {
  size_t kept[LEVADA_MAX_RANK] = {0}, rank = 0;
  for (size_t i = 0; i < x.shape.rank; i++) {
    if (!(axes >> i & 1))
      kept[rank++] = i;
    else if (x.shape.sizes[i] != 1)
      onnx_refuse(self, "axis %zu of %s must have the size 1", i, onnx_label(x).text);
  }
  return onnx_permute(self, x, rank, kept);
}

void onnx_require_within(onnx_builder *self, onnx_term x, onnx_term like) {
  onnx_term both = onnx_broadcast(self, 2, (onnx_term[]){x, like});
  if (!shape_equal(&both.shape, &like.shape))
    onnx_refuse(self, "%s does not broadcast to %s", onnx_label(x).text, onnx_label(like).text);
  self->tangled |= !like.batch.outer && x.batch.outer;
}
