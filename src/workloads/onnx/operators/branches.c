// An If whose condition is known before the run, such as PyTorch writes to squeeze an axis only if its size is 1.
#include "workloads/onnx/operators/operator.h"

static bool condition_of(onnx_builder *self, const onnx_node *node) {
  self->node = node;
  onnx_binding condition = onnx_binding_of(self, node->inputs[0]);
  if (!node->branches || !condition.term.boolean || onnx_count(condition.term) != 1)
    onnx_refuse(self, "it needs two branches, and one bool as its condition");
  return *(const uint8_t *)onnx_elements(self, condition.term, LEVADA_U8);
}

bool onnx_is_taken(onnx_builder *self, uint32_t scope) {
  if (scope == 0) return true;
  const onnx_node *owner = &self->graph->nodes[self->graph->scopes[scope].owner];
  return onnx_is_taken(self, owner->scope) && scope == owner->branches + condition_of(self, owner);
}

static onnx_term choose(onnx_builder *self, int variant) {
  (void)variant;
  size_t count = self->node->proto->n_output;
  const uint32_t *results = self->node->results + (condition_of(self, self->node) ? count : 0);
  for (size_t i = 0; i < count; i++) {
    onnx_binding result = onnx_binding_of(self, results[i]);
    onnx_give(self, i, result.term);
    if (onnx_wants(self, i)) self->slots[self->node->outputs[i]].scaled = result.scaled;
  }
  return self->slots[results[0]].term;
}

const onnx_operator onnx_branches[] = {
    {"If", 1, 1, 1, ONNX_TRUTHS, choose, 0, "then_branch else_branch"},
    {0},
};
